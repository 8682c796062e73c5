/** Past one of these an argument is refused, and a loaded value is returned uncached. */
export const limits = {
  /** Characters in a name, a model, a version, one part of a scope or a document id. */
  nameLength: 4096,
  /** Characters in a key, a query, a text to embed, or the params once written out. */
  keyLength: 1_000_000,
  scopeDepth: 16,
  valueBytes: 16 * 2 ** 20,
  /** Levels of nesting in a value or in params. */
  nesting: 200,
  documentsPerEntry: 10_000,
  idsPerChange: 500_000,
  vectorDimensions: 16_384,
} as const;
