import { queryOptions, useQuery } from "@tanstack/react-query";
import { cache } from "./cache";
import { answer, api } from "./client";
import type { Scope } from "./types";

export const sessionQuery = queryOptions({
  queryKey: ["session"],
  queryFn: () => answer(api.GET("/api/v1/session")),
  staleTime: Infinity,
});

export function useAllows(scope: Scope): boolean {
  return useQuery(sessionQuery).data?.allows.includes(scope) ?? false;
}

export async function signIn(body: { key: string } | { token: string }): Promise<void> {
  const session = await answer(api.POST("/api/v1/session", { body }));
  cache.removeQueries({ predicate: (query) => query.queryKey[0] !== "session" }); // read with another key
  cache.setQueryData(sessionQuery.queryKey, session);
}

export async function signOut(): Promise<void> {
  await answer(api.DELETE("/api/v1/session"));
  sessionStorage.clear(); // it has the texts that were typed
  location.assign("/"); // a fresh page, with nothing left in memory
}

/** Sign in with the token in the address, if there is one. Returns why that failed, if it did. */
export async function redeemLink(): Promise<Error | null> {
  const given = () => new URLSearchParams(location.hash.slice(1)).get("token");
  // A link pasted over an open page changes only the fragment.
  addEventListener("hashchange", () => given() && location.reload());
  const token = given();
  if (!token) return null;
  history.replaceState(null, "", location.pathname + location.search);
  return signIn({ token }).then(
    () => null,
    (error: Error) => error,
  );
}
