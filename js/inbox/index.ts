// The approval inbox, over any store. Its layers are `model/`, `store/`, `cluster/` and `operations/`, and each imports
// only from the earlier ones. `model/transitions.ts` has the state diagram.

import type * as Api from "../../index.js";
import {
  assertOptionsObject,
  createInvalidOptionError,
  describeType,
  describeValue,
  validateOptionNames,
} from "../core/index.js";
import { Replica } from "./cluster/replica.js";
import { DEFAULT_EXPIRES_IN_MS, MAX_REQUEST_LIFETIME_MS } from "./model/limits.js";
import { createHandler } from "./operations/create-handler.js";
import { getRequest, listRequests } from "./operations/list.js";
import { respondToRequest } from "./operations/respond.js";
import { resumeRequest } from "./operations/resume.js";
import { startResumeWorker } from "./operations/resume-worker.js";
import { subscribeListener } from "./operations/subscribe.js";
import { parseAnswer } from "./operations/validate-answer.js";
import {
  parseAdminScope,
  parseListQuery,
  parseOwnerOption,
  parseScopeOwner,
  validateRequestId,
} from "./operations/validate-arguments.js";
import { storeWithdrawal } from "./operations/withdraw.js";
import { ALL_OWNERS, type Scope, type Store, toOwnerKey } from "./store/interface.js";
import { MemoryStore } from "./store/memory.js";

type InboxOptions = NonNullable<Parameters<typeof Api.createApprovalInbox>[0]>;

/** Inboxes on the same store share one replica, and so one notification connection. */
const replicasByStore = new WeakMap<Store, Replica>();

export const createApprovalInbox: typeof Api.createApprovalInbox = (options = {}) => {
  const { expiresInMs, store } = parseInboxOptions(options);
  const replica = replicasByStore.get(store) ?? new Replica(store);
  replicasByStore.set(store, replica);

  return {
    handler: (handlerOptions) => createHandler(replica, expiresInMs, handlerOptions),
    list: async (query) =>
      listRequests(replica, toOwnerKey(parseOwnerOption(query)), parseListQuery("inbox.list", query, ["owner"])),
    get: async (id, scope) => getRequest(replica, validateRequestId(id), parseScope(scope)),
    respond: async (id, answer, scope) =>
      respondToRequest(replica, validateRequestId(id), parseScope(scope), parseAnswer(answer)),
    withdraw: async (id, scope) => storeWithdrawal(replica, validateRequestId(id), parseScope(scope)),
    subscribe: (listener, scope) => subscribeListener(replica, parseScope(scope), listener),
    async resume(id, sessionOptions, scope) {
      const requestId = validateRequestId(id);
      const ownerScope = parseScope(scope);
      assertOptionsObject("inbox.resume", sessionOptions);
      return resumeRequest(replica, requestId, ownerScope, sessionOptions);
    },
    admin: {
      list: async (page) => listRequests(replica, ALL_OWNERS, parseListQuery("inbox.admin.list", page)),
      get: async (id, ...rest) => getRequest(replica, validateRequestId(id), parseAdminScope(rest)),
      respond: async (id, answer, ...rest) =>
        respondToRequest(replica, validateRequestId(id), parseAdminScope(rest), parseAnswer(answer)),
      withdraw: async (id, ...rest) => storeWithdrawal(replica, validateRequestId(id), parseAdminScope(rest)),
      subscribe: (listener, ...rest) => subscribeListener(replica, parseAdminScope(rest), listener),
      startResumeWorker: (workerOptions) => startResumeWorker(replica, workerOptions),
    },
  };
};

function parseScope(scope: unknown): Scope {
  return toOwnerKey(parseScopeOwner(scope));
}

function parseInboxOptions(options: InboxOptions): { expiresInMs: number; store: Store } {
  validateOptionNames("createApprovalInbox", options, ["expiresInMs", "store"]);
  const { expiresInMs = DEFAULT_EXPIRES_IN_MS, store = new MemoryStore() } = options;
  if (typeof expiresInMs !== "number" || !(expiresInMs >= 1 && expiresInMs <= MAX_REQUEST_LIFETIME_MS)) {
    const requirement = `a number from 1 to ${MAX_REQUEST_LIFETIME_MS} (30 days)`;
    throw createInvalidOptionError("expiresInMs", requirement, describeValue(expiresInMs));
  }
  if (typeof (store as Store | null)?.readPage !== "function") {
    const requirement = "the result of postgresStore(pool) or redisStore(client), or omitted";
    throw createInvalidOptionError("store", requirement, describeType(store));
  }
  return { expiresInMs, store: store as Store };
}
