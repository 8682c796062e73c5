// What the samples in these pages take for granted. `npm test` type-checks them against it.

interface Hit {
  docId: string;
  text: string;
}

declare const cache: import('ragtier').Cache;
declare const search: import('ragtier').Retriever<{ topK: number }, Hit[]>;
declare const tenantId: string;
declare const userId: string;
declare const popularQuestions: string[];
declare const db: { chunk(id: string): Promise<Hit | undefined>; chunkIds(): Promise<string[]> };
declare function vectorSearch(query: string, params: { topK: number }, ...more: unknown[]): Promise<Hit[]>;
