export { changeLogConformance } from './testing/change-log-conformance.js';
export { type LockConformanceOptions, lockConformance } from './testing/lock-conformance.js';
export { type ManualClock, manualClock } from './testing/manual-clock.js';
export type { ConformanceOptions, DefineTest, OpenStore } from './testing/suite.js';
export { sampleRecord, tierConformance } from './testing/tier-conformance.js';
