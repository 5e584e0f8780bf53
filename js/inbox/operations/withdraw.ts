// `inbox.withdraw`: ends a request whose answer has not been consumed.

import type { Replica } from "../cluster/replica.js";
import { withdrawRequest } from "../model/transitions.js";
import type { Scope } from "../store/interface.js";

/** Resolves to whether this call ended the request. A waiting call or a `resume` observes that in the store. */
export async function storeWithdrawal({ repository }: Replica, id: string, scope: Scope): Promise<boolean> {
  for (;;) {
    const stored = await repository.readRequest(id, scope, "state");
    if (!stored) return false;
    const { state } = stored;
    // A request whose holder is presumed dead has already ended, but that holder would restore it.
    if (state.stage === "ended" && !state.isHolderPresumedDead) return false;
    if (await repository.writeState(stored, withdrawRequest(state))) return state.stage !== "ended";
  }
}
