// `inbox.list` and `inbox.get`.

import type { ApprovalRequest } from "../../../index.js";
import type { Replica } from "../cluster/replica.js";
import { hasAcceptedAnswer, isUnanswered, type OpenState, type RequestState, toPublicRequest } from "../model/state.js";
import type { Scope } from "../store/interface.js";
import { parseBody } from "../store/rows.js";
import type { ListQuery } from "./validate-arguments.js";

export async function listRequests(
  { repository }: Replica,
  scope: Scope,
  { sessionId, status, ...pagination }: ListQuery,
): Promise<ApprovalRequest[]> {
  const requests: ApprovalRequest[] = [];
  const queue = status === "resumable" ? "answered" : "unanswered";
  await repository.scanQueue({ queue, scope, ...pagination }, "full", (stored) => {
    if (!matchesStatus(stored.state, status)) return false;
    const body = repository.tryParseBody(stored);
    if (!body || (sessionId !== undefined && body.request.sessionId !== sessionId)) return false;
    requests.push(toPublicRequest(body, stored.state));
    return true;
  });
  return requests;
}

function matchesStatus(state: RequestState, status: ListQuery["status"]): state is OpenState {
  if (status === undefined) return isUnanswered(state);
  return status === "resumable" ? hasAcceptedAnswer(state) : state.stage === status;
}

export async function getRequest({ repository }: Replica, id: string, scope: Scope): Promise<ApprovalRequest | null> {
  const stored = await repository.readRequest(id, scope, "full");
  return stored && stored.state.stage !== "ended" ? toPublicRequest(parseBody(stored), stored.state) : null;
}
