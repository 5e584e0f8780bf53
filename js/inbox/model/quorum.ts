// Applies the `requestedBy` and `approvals` options to an answer.

import type { PermissionResult, PermissionResultAllow } from "../../../index.js";
import { describeValue, type InboxAnswer } from "../../core/index.js";
import type { Approval, RequestConstraints, UnansweredState } from "./state.js";

export type QuorumResult =
  | { type: "invalid"; reason: string }
  | { type: "not_permitted" }
  /** `approvals` is the same array as `state.approvals` if this approver was already counted. */
  | { type: "counted"; approvals: Approval[] }
  | { type: "final"; result: InboxAnswer };

/** `editedField` is the field of the call's input that `answer.updatedInput` changes, if any. */
export function evaluateQuorum(
  state: UnansweredState,
  answer: PermissionResult,
  editedField: string | undefined,
): QuorumResult {
  const { kind, requestedBy, requiredApprovalCount } = state.constraints;
  const isUnrestricted = requestedBy === undefined && requiredApprovalCount === undefined;
  if (answer.behavior === "deny" || isUnrestricted) return { type: "final", result: answer };

  const { by } = answer;
  if (by === undefined || by.trim() === "") {
    const option = requestedBy === undefined ? "approvals" : "requestedBy";
    return {
      type: "invalid",
      reason: `by must name the approver when the ${option} option is set, got ${describeValue(by)}`,
    };
  }
  // The requester may answer a question, but a rule or mode in that answer would approve the requester's own calls.
  const approvesCalls = kind !== "question" || findGrantField(answer) !== undefined;
  if (approvesCalls && requestedBy !== undefined && isSameUser(by, requestedBy)) return { type: "not_permitted" };
  if (requiredApprovalCount === undefined) return { type: "final", result: { ...answer, approvers: [by] } };

  const reason = findQuorumViolation(answer, editedField, requiredApprovalCount);
  if (reason) return { type: "invalid", reason };
  if (kind === "question") return { type: "final", result: { ...answer, approvers: [by] } };

  const message: unknown = kind === "plan" ? answer.updatedInput?.message : undefined;
  if (message !== undefined && typeof message !== "string") {
    return { type: "invalid", reason: `updatedInput.message must be a string, got ${describeValue(message)}` };
  }
  return countApproval(state.approvals, { by, message }, requiredApprovalCount);
}

/** Whether a grant from the approver `by` may settle a request. It may if that approver could have added it there. */
export function canSettleByGrant(constraints: RequestConstraints, by: string | undefined): boolean {
  const { requestedBy, requiredApprovalCount } = constraints;
  if (requiredApprovalCount !== undefined) return false;
  return requestedBy === undefined || (by !== undefined && by.trim() !== "" && !isSameUser(by, requestedBy));
}

function countApproval(previousApprovals: Approval[], approval: Approval, requiredCount: number): QuorumResult {
  if (previousApprovals.some(({ by }) => isSameUser(by, approval.by))) {
    return { type: "counted", approvals: previousApprovals };
  }
  const approvals = [...previousApprovals, approval];
  if (approvals.length < requiredCount) return { type: "counted", approvals };
  const message = approvals.flatMap(({ message }) => message || []).join("\n\n");
  const approvers = approvals.map(({ by }) => by);
  const result = { behavior: "allow" as const, by: approval.by, approvers };
  return { type: "final", result: message ? { ...result, updatedInput: { message } } : result };
}

/** A grant or an edit would let one approver authorize a call that the other approvers have not seen. */
function findQuorumViolation(
  answer: PermissionResultAllow,
  editedField: string | undefined,
  requiredCount: number,
): string | undefined {
  const condition = `when the approvals option is set (approvals: ${requiredCount})`;
  const grantField = findGrantField(answer);
  if (grantField) return `${grantField} must be empty ${condition}`;
  if (editedField === undefined) return undefined;
  return `updatedInput must not edit the field ${describeValue(editedField)} ${condition}`;
}

/** Returns the name of the first non-empty field of the answer that changes the session's rules or mode. */
function findGrantField({ remember, updatedPermissions }: PermissionResultAllow): string | undefined {
  if (remember?.length) return "remember";
  return updatedPermissions?.length ? "updatedPermissions" : undefined;
}

/** User names and email addresses vary in case. A false match is safe: it can only withhold an approval. */
function isSameUser(firstName: string, secondName: string): boolean {
  const normalizeName = (name: string): string => name.normalize("NFKC").trim().toLowerCase();
  return normalizeName(firstName) === normalizeName(secondName);
}
