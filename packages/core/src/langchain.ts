export { CachedEmbeddings, type CachedEmbeddingsOptions } from './langchain/embeddings.js';
export { CachedRetriever, type CachedRetrieverOptions } from './langchain/retriever.js';
