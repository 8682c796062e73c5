import { DOCUMENTS, type Path, type Question, SCOPES } from './scenario.ts';

export interface Hit {
  readonly id: number;
  readonly revision: number;
}

interface Revision {
  /** `undefined` once the document is removed. */
  readonly angle: number | undefined;
  readonly indexedAt: number;
}

const TOP_K = 2;

export const isWithin = (inner: Path, outer: Path) => outer.every((part, i) => inner[i] === part);
export const areRelated = (a: Path, b: Path) => isWithin(a, b) || isWithin(b, a);
export const scopeOfDocument = (id: number) => SCOPES[id % SCOPES.length];

/** Each model lays the same texts out differently, so one's vectors say nothing about another's. */
export function embed(model: string, angle: number): number[] {
  const turn = ((model === 'small' ? angle : angle * 7) * Math.PI) / 12;
  return [Math.cos(turn), Math.sin(turn)];
}

export const cosine = (a: number[], b: number[]) => a[0] * b[0] + a[1] * b[1];

/** The origin: a vector index that reflects each edit after a delay, searched by brute force. */
export class Corpus {
  readonly #revisions = Array.from({ length: DOCUMENTS }, (_, id): Revision[] => [
    { angle: id < 4 ? id * 5 : undefined, indexedAt: 0 },
  ]);

  has(id: number): boolean {
    return this.#revisions[id].at(-1)?.angle !== undefined;
  }

  edit(id: number, angle: number | undefined, indexedAt: number): void {
    this.#revisions[id].push({ angle, indexedAt });
  }

  search({ kind, topic, scope }: Question, model: string, now: number) {
    const center = embed(model, topic * 8 + 0.3);
    const ranked = this.#revisions
      .flatMap((revisions, id) => {
        const revision = revisions.findLastIndex(({ indexedAt }) => indexedAt <= now);
        const { angle } = revisions[revision];
        const isWanted = areRelated(scopeOfDocument(id), SCOPES[scope]) && (kind !== 'plain' || id === topic);
        return angle !== undefined && isWanted
          ? [{ id, revision, score: cosine(center, embed(model, angle)) }]
          : [];
      })
      .sort((a, b) => b.score - a.score || a.id - b.id)
      .slice(0, TOP_K);
    const hits = ranked.map(({ id, revision }): Hit => ({ id, revision }));
    return { hits, center, cutoff: ranked[TOP_K - 1]?.score ?? -1 };
  }
}
