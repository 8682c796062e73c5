import { afterAll, beforeAll, describe } from 'vitest';
import { stacks } from '#runtime';
import { changeTests } from './changes.ts';
import { expiryTests } from './expiry.ts';
import { keyTests } from './keys.ts';
import { loadTests } from './loads.ts';
import { penetrationTests } from './penetration.ts';
import { readingTests } from './reading.ts';
import { vectorTests } from './vectors.ts';
import { worldOn } from './world.ts';

const topics = {
  reading: readingTests,
  'keys and scopes': keyTests,
  changes: changeTests,
  expiry: expiryTests,
  loads: loadTests,
  'what does not exist': penetrationTests,
  vectors: vectorTests,
};

for (const stack of stacks) {
  describe.skipIf(stack.skip)(stack.name, () => {
    let deployment: Awaited<ReturnType<typeof stack.start>>;
    beforeAll(async () => {
      deployment = await stack.start();
    });
    afterAll(() => deployment.stop());
    const world = (options?) => worldOn(deployment.createCache, stack.stores, options);
    for (const [topic, define] of Object.entries(topics)) describe(topic, () => define(world));
  });
}
