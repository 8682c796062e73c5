export type ErrorCode =
  | 'BAD_ARGUMENT'
  | 'BAD_CONFIGURATION'
  | 'REFUSED'
  | 'TIMEOUT'
  | 'OVERLOAD'
  | 'CHANGE_NOT_LOGGED'
  | 'UNSTORABLE'
  | 'UNAVAILABLE'
  | 'CLOSED';

/** Every error that ragtier itself raises. A loader's error reaches its callers untouched. */
export abstract class RagtierError extends Error {
  abstract readonly code: ErrorCode;
}

/** A wrong option or argument, or one past a limit. */
export class ArgumentError extends RagtierError {
  override readonly name = 'ArgumentError';
  readonly code = 'BAD_ARGUMENT';
}

/** Storage is shared with a cache that is set up differently. Reads reject, since going on would be unsafe. */
export class ConfigurationError extends RagtierError {
  override readonly name = 'ConfigurationError';
  readonly code = 'BAD_CONFIGURATION';
}

/** `validate` turned the request down. */
export class RefusedError extends RagtierError {
  override readonly name = 'RefusedError';
  readonly code = 'REFUSED';
}

export class TimeoutError extends RagtierError {
  override readonly name = 'TimeoutError';
  readonly code = 'TIMEOUT';
}

/** The queue in front of the origin is full, or did not move in time. */
export class OverloadError extends RagtierError {
  override readonly name = 'OverloadError';
  readonly code = 'OVERLOAD';
}

/** The change holds on this instance and is being retried, but the others do not know of it yet. */
export class ChangeNotLoggedError extends RagtierError {
  override readonly name = 'ChangeNotLoggedError';
  readonly code = 'CHANGE_NOT_LOGGED';
}

/** A value holds something that is not data, or is past a limit. */
export class UnstorableError extends RagtierError {
  override readonly name = 'UnstorableError';
  readonly code = 'UNSTORABLE';
}

/** A disk or IndexedDB cannot be opened at all, and waiting will not help. */
export class UnavailableError extends RagtierError {
  override readonly name = 'UnavailableError';
  readonly code = 'UNAVAILABLE';
}

export class ClosedError extends RagtierError {
  override readonly name = 'ClosedError';
  readonly code = 'CLOSED';
}

export const messageOf = (error: unknown): string => (error instanceof Error ? error.message : String(error));
