// Limits of a request and of a conversation lease. Those of a store's commands are in `store/timeouts.ts`.

const HOUR_MS = 3_600_000;

export const DEFAULT_EXPIRES_IN_MS = 600_000;

/** The maximum `expiresInMs`, and the time for which a paused request's answer can be consumed. */
export const MAX_REQUEST_LIFETIME_MS = 30 * 24 * HOUR_MS;

/** The maximum time for which a session waits for a handler. */
export const MAX_CALL_WAIT_MS = 24 * HOUR_MS;

/** How long an ended request is retained, so that a late `respond` can report its outcome. */
export const ENDED_RETENTION_MS = HOUR_MS;

/** The bounds of the exponential backoff before a request is announced again after a failed CLI start. */
export const INITIAL_RESUME_BACKOFF_MS = 1000;
export const MAX_RESUME_BACKOFF_MS = 300_000;

/** The length at which `lastResumeError` is truncated. */
export const MAX_RESUME_ERROR_LENGTH = 2000;

/**
 * How long a session may allow calls after a read that showed it as the holder of its conversation. A session that
 * takes the lease from a holder that is presumed dead waits this long, so the two never allow calls at the same time.
 */
export const LEASE_CONFIRMATION_MS = 2000;
