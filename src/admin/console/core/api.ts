// Calls an API with the user's token, and turns its refusals into ApiError.

export class ApiError extends Error {
  /** The status is 0 if no answer came. `field` names the field of the request that is wrong, if the API says. */
  constructor(
    readonly status: number,
    message: string,
    readonly field?: string,
  ) {
    super(message);
  }
}

export const RETRY_AFTER_MS = 2000;

/** Whether the gateway, or a proxy in front of it, could not answer, so that asking again may help. */
export const isOutage = (error: unknown) => !(error instanceof ApiError) || error.status === 0 || error.status > 500;

export const hasStatus = (error: unknown, status: number) => error instanceof ApiError && error.status === status;

export interface ApiResponse<T> {
  data: T;
  next: string | null;
  headers: Headers;
}

interface RequestOptions {
  method?: "GET" | "POST" | "PUT" | "PATCH" | "DELETE";
  body?: object;
  headers?: Record<string, string>;
  signal?: AbortSignal;
}

/** What differs between the admin API, which the console calls, and a webhooks input's, which the portal calls. */
export interface Dialect {
  /** The parameter that asks for a later page. */
  cursorName: string;
  readAnswer: (text: string) => { data: unknown; next?: string | null };
  readRefusal: (json: unknown) => { message?: string; field?: string };
  /** How much of the gateway's time a call took. */
  costMsOf: (headers: Headers, elapsedMs: number) => number;
}

export let dialect: Dialect = {
  cursorName: "cursor",
  readAnswer: (text) => JSON.parse(text) as { data: unknown; next?: string | null },
  readRefusal: (json) => ({ message: (json as { error?: { messages?: string[] } }).error?.messages?.join("\n") }),
  costMsOf: (headers) => Number(/cpu;dur=([\d.]+)/.exec(headers.get("Server-Timing") ?? "")?.[1] ?? 0),
};

export function useDialect(other: Dialect): void {
  dialect = other;
}

let credentials: { token: string; onRefused?: () => void } | undefined;

/** fetch() throws on most other characters in a header, which would pass for a gateway that is down. */
export const canBeToken = (text: string) => /^[ -~]+$/.test(text);

export function useToken(token: string, onRefused?: () => void): void {
  credentials = { token, onRefused };
}

/** A template for paths, in which each value stays one segment. */
export function path(parts: TemplateStringsArray, ...values: string[]): string {
  return String.raw(parts, ...values.map(encodeURIComponent));
}

export function explain(error: unknown): string {
  const text = error instanceof Error ? error.message : String(error);
  return text.charAt(0).toUpperCase() + text.slice(1);
}

async function refusalOf(response: Response): Promise<ApiError> {
  // A proxy in front of the gateway answers in a form of its own.
  const { message, field } = dialect.readRefusal((await response.json().catch(() => null)) ?? {});
  return new ApiError(response.status, message ?? `the answer was ${response.status}`, field);
}

export async function request(
  target: string,
  { method, body, headers, signal }: RequestOptions = {},
): Promise<Response> {
  // The browser would resolve such a segment, and so make another call.
  if (/\/\.\.?(\/|\?|$)/.test(target)) throw new ApiError(400, 'a browser cannot ask for the names "." and ".."');
  const used = credentials;
  // The address is relative, so that a proxy may serve the page under any path.
  const response = await fetch(`api/${target}`, {
    method,
    signal,
    headers: { ...headers, Authorization: `Bearer ${used?.token ?? ""}` },
    body: body && JSON.stringify(body),
  }).catch(() => {
    throw new ApiError(0, "the gateway does not answer");
  });
  if (response.status === 401 && used === credentials) used?.onRefused?.();
  if (!response.ok) throw await refusalOf(response);
  return response;
}

export async function call<T>(target: string, options?: RequestOptions): Promise<ApiResponse<T>> {
  const response = await request(target, options);
  const { data, next = null } = dialect.readAnswer(await response.text());
  return { data: data as T, next, headers: response.headers };
}

export async function post<T>(target: string, body?: object): Promise<T> {
  return (await call<T>(target, { method: "POST", body })).data;
}
