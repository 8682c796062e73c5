import { expect, test } from 'vitest';
import { vectorSpace } from '../../../test/support/vectors.ts';
import { unitVector } from '../src/entry/vectors.js';
import { Neighbours } from '../src/retrieval/similar/neighbours.js';

test.each([8, 384])(
  'finds the nearest in a narrow cone of %i dimensions, as items come and go',
  (dimensions) => {
    const { point, around } = vectorSpace({ documents: 0, dimensions });
    const inCone = (vector) =>
      unitVector(
        vector.map((x) => x + 3),
        'vector',
      );
    const items = Array.from({ length: 1200 }, point).map((raw) => ({ raw, vector: inCone(raw) }));
    const neighbours = new Neighbours();
    for (const item of items) neighbours.add(item);
    const gone = items.splice(0, 600);
    for (const item of gone) neighbours.delete(item);

    const nearestTo = ({ raw }) => neighbours.near(inCone(around(raw, 0.02)))[0].item;
    expect(items.filter((item, i) => i % 5 === 0 && nearestTo(item) !== item)).toEqual([]);
    expect(gone.slice(0, 50).filter((item) => nearestTo(item) === item)).toEqual([]);
  },
);
