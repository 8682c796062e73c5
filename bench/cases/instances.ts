import type { Stack } from '../contenders/contender.ts';
import type { Name } from '../contenders/index.ts';
import type { Instance } from '../harness/instance.ts';
import { startProcess } from '../harness/processes.ts';
import { atEnd } from '../harness/resources.ts';

/** Opens a side's cache in another process, before an origin that takes `loadMs`. */
export async function startInstance(name: Name, stack: Stack, loadMs = 0) {
  const { call, stop } = await startProcess<Instance>('instance');
  atEnd(stop);
  await call((instance) => instance.open(name, stack, loadMs));
  return call;
}
