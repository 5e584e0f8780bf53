// The code that every session needs. The build bundles this directory into one file to reduce import time, so code
// outside it must import only this module.

export { getBinaryName, loadAddon } from "./addon.js";
export { assertOptionsObject, isObject, isPlainObject, serializeArgument, validateOptionNames } from "./arguments.js";
export { CWD, type GrantOffer, IS_READ_RESTRICTED, interceptGrantOffer } from "./callbacks.js";
export {
  CortexCodeError,
  callNative,
  createInvalidArgumentError,
  createInvalidOptionError,
  describeError,
  describeType,
  describeValue,
} from "./errors.js";
export type { WarningContext } from "./generated.js";
export type { AnswerClass } from "./native.js";
export { serializeHost, serializeOptions } from "./options.js";
export {
  attachRequest,
  CREATE_LEASE,
  type InboxAnswer,
  outlivesCall,
  type PausableCall,
  type ReopenedSession,
  type Restrictions,
  restrictSavedCall,
  type SavedCall,
  type SessionLease,
} from "./pausing.js";
export { query } from "./query.js";
export { createCortexCodeSession, forkSession, reopenSession } from "./session.js";
export { emitCallbackErrorWarning, emitWarning, getWarningContext } from "./warnings.js";
