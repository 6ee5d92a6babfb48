import createClient from "openapi-fetch";
import { begin, isAction, settle } from "./idempotency";
import type { paths } from "./schema";
import type { FieldError, Problem } from "./types";

const RETRY_PAUSES = [250, 1000]; // milliseconds
const GATEWAY_FAILURES = [502, 504];

export const api = createClient<paths>({ fetch: send });

/** As `fetch`, but an action carries an idempotency key, and is sent again if its answer is lost. */
async function send(request: Request): Promise<Response> {
  const url = new URL(request.url);
  if (!isAction(request.method, url)) return fetch(request);
  const action = begin(request.method, url, new Uint8Array(await request.clone().arrayBuffer()));
  request.headers.set("Idempotency-Key", action.idempotencyKey);
  let response = await wholeAnswer(request);
  for (const pause of RETRY_PAUSES) {
    if (response && !GATEWAY_FAILURES.includes(response.status)) break;
    await new Promise((resume) => setTimeout(resume, pause));
    response = await wholeAnswer(request);
  }
  if (!response) throw new ApiError(0);
  settle(action, response.status);
  return response;
}

/** Null if there is none, or if it breaks off. */
async function wholeAnswer(request: Request): Promise<Response | null> {
  try {
    const response = await fetch(request.clone());
    await response.clone().arrayBuffer();
    return response;
  } catch {
    return null;
  }
}

export class ApiError extends Error {
  readonly status: number;
  readonly mistakes: FieldError[];
  readonly links: NonNullable<Problem["links"]>;

  /** `body` is a problem document, unless a proxy has answered. Status 0: nobody has. */
  constructor(status: number, body?: unknown) {
    const problem = typeof body === "object" ? (body as Partial<Problem> | null) : null;
    const silence = `The service is not answering${status ? ` (${status})` : ""}.`;
    super(problem?.detail ?? `${silence} Try again shortly; nothing will be done twice.`);
    this.status = status;
    this.mistakes = problem?.errors ?? [];
    this.links = problem?.links ?? [];
  }
}

/** A call's data, or an ApiError. */
export async function answer<T>(call: Promise<{ data?: T; error?: unknown; response: Response }>): Promise<T> {
  const { data, error, response } = await call.catch(() => Promise.reject(new ApiError(0)));
  if (!response.ok) throw new ApiError(response.status, error);
  return data as T;
}

/** Every item of a paged list. */
export async function everything<T>(
  page: (query: { limit: number; offset: number }) => Parameters<typeof answer<{ items: T[]; total: number }>>[0],
): Promise<T[]> {
  const found: T[] = [];
  for (;;) {
    const { items, total } = await answer(page({ limit: 1000, offset: found.length }));
    found.push(...items);
    if (!items.length || found.length >= total) return found;
  }
}

/** For links, which a browser follows with the cookie. */
export function address(...parts: string[]): string {
  return `/api/v1/${parts.map(encodeURIComponent).join("/")}`;
}
