import createClient from "openapi-fetch";
import type { paths } from "./schema";
import type { Mistake, Problem } from "./types";

export const api = createClient<paths>();

export class ApiError extends Error {
  readonly status: number;
  readonly mistakes: Mistake[];

  /** `body` is a problem document, unless a proxy has answered. Status 0: nobody has. */
  constructor(status: number, body?: unknown) {
    const problem = typeof body === "object" ? (body as Partial<Problem> | null) : null;
    super(problem?.detail ?? `The service is not answering${status ? ` (${status})` : ""}. Try again shortly.`);
    this.status = status;
    this.mistakes = problem?.errors ?? [];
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
