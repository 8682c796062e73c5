// What the runtime packages build on. Applications do not need it.
export type { BackendContext, Backends, Runtime } from './cache/runtime.js';
export { decodeChange } from './changes/change.js';
export { LOG_BOUNDS, type LogBounds, PAGE_BOUNDS } from './changes/log.js';
export { buildCache, engineOf } from './create-cache.js';
export { fingerprint } from './entry/fingerprint.js';
export { EPOCH_OFFSET, POSITION_OFFSET, STAMP_BYTES } from './entry/stamp.js';
export * from './feed/protocol.js';
export { backoff, coalesced } from './support/async.js';
export { randomId, systemClock } from './support/clock.js';
export { messageOf } from './support/errors.js';
export * from './support/options.js';
export { fromBase64, type Platform, portablePlatform } from './support/platform.js';
export { Sql, type SqlDriver, type SqlStatement, type SqlValue } from './tiers/sql/driver.js';
export { createSqlSchema, readNote, SCHEMA_VERSION, writeNote } from './tiers/sql/schema.js';
export { SqlStore, type SqlStoreOptions } from './tiers/sql/store.js';
export { splitIntoSteps } from './tiers/sql/work.js';
