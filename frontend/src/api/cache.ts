/** The cache of the service's answers, which all pages share. */

import { MutationCache, QueryCache, QueryClient } from "@tanstack/react-query";
import { ApiError } from "./client";

/**
 * Forgets the session if the service no longer accepts it, which brings up the sign-in page. After another refusal it is
 * read again, because the session may have lost its role or its project.
 */
function checkSession(error: Error) {
  if (error instanceof ApiError && error.status === 401) queryClient.setQueryData(["session"], null);
  if (isGone(error)) void queryClient.invalidateQueries({ queryKey: ["session"] }, { cancelRefetch: false });
}

/** Whether the service refuses or no longer has what was asked for. Cached data outlasts any other error. */
const isGone = (error: Error) => error instanceof ApiError && [403, 404].includes(error.status);
const isOutage = (error: Error) => error instanceof ApiError && [0, 502, 503].includes(error.status);

export const queryClient: QueryClient = new QueryClient({
  queryCache: new QueryCache({
    onError(error, query) {
      checkSession(error);
      if (isGone(error)) query.setState({ data: undefined });
    },
  }),
  mutationCache: new MutationCache({ onError: checkSession }),
  defaultOptions: {
    // "always", because a laptop without a network still reaches a service on loopback.
    queries: {
      networkMode: "always",
      refetchOnWindowFocus: false, // the event stream catches up
      retry: (failures, error) => failures < 2 && isOutage(error),
    },
    mutations: { networkMode: "always" },
  },
});

type Topic =
  "jobs" | "corpora" | "models" | "keys" | "glossaries" | "memories" | "documents" | "projects" | "members" | "people";

/** Fetches everything about a topic again, after an action has changed it. */
export function refresh(topic: Topic): Promise<void> {
  return queryClient.invalidateQueries({ queryKey: [topic] });
}

/** Drops the answers that no page is showing, so that the next page to need one asks the service. */
export function dropUnusedQueries(): void {
  queryClient.removeQueries({ type: "inactive" });
}
