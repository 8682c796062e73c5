// Made by build/worker-plugin.ts.

declare module 'virtual:sql-js-worker' {
  const source: string;
  export default source;
}

declare module 'virtual:sql-js-wasm' {
  const gzippedBase64: string;
  export default gzippedBase64;
}
