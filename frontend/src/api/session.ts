import { queryOptions, useQuery } from "@tanstack/react-query";
import { queryClient } from "./cache";
import { api, unwrap } from "./client";
import type { Scope } from "./types";

export const sessionQuery = queryOptions({
  queryKey: ["session"],
  queryFn: () => unwrap(api.GET("/api/v1/session")),
  staleTime: Infinity,
});

/** Returns whether the key that is signed in has this scope. */
export function useAllows(scope: Scope): boolean {
  return useQuery(sessionQuery).data?.allows.includes(scope) ?? false;
}

export async function signIn(body: { key: string } | { token: string }): Promise<void> {
  const session = await unwrap(api.POST("/api/v1/session", { body }));
  queryClient.removeQueries({ predicate: (query) => query.queryKey[0] !== "session" }); // they were read with another key
  queryClient.setQueryData(sessionQuery.queryKey, session);
}

export async function signOut(): Promise<void> {
  await unwrap(api.DELETE("/api/v1/session"));
  sessionStorage.clear(); // it holds the texts that were typed
  location.assign("/"); // a fresh page, with nothing left in memory
}

/** Signs in with the token in the URL's fragment, if there is one. Returns the error if that fails. */
export async function signInFromLink(): Promise<Error | null> {
  const tokenInUrl = () => new URLSearchParams(location.hash.slice(1)).get("token");
  // A link pasted over an open page changes only the fragment.
  addEventListener("hashchange", () => tokenInUrl() && location.reload());
  const token = tokenInUrl();
  if (!token) return null;
  history.replaceState(null, "", location.pathname + location.search);
  return signIn({ token }).then(
    () => null,
    (error: Error) => error,
  );
}
