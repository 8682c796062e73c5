/** Calls the server, and throws an error that is fit to show. */
export async function api<Result>(
  path: string,
  query: Record<string, string> = {},
  { json, ...init }: RequestInit & { json?: object } = {},
): Promise<Result> {
  const body = json && { body: JSON.stringify(json), headers: { 'content-type': 'application/json' } };
  const response = await fetch(`/api/${path}?${new URLSearchParams(query)}`, { ...init, ...body }).catch(
    (cause) => Promise.reject(new Error('The server cannot be reached.', { cause })),
  );
  const result = await response.json();
  if (!response.ok) throw new Error(result.message);
  return result;
}
