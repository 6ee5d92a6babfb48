import { MutationCache, QueryCache, QueryClient } from "@tanstack/react-query";
import { ApiError } from "./client";

function noticeSignOut(error: Error) {
  if (error instanceof ApiError && error.status === 401) cache.setQueryData(["session"], null);
}

/** What has once been read stays through an outage, but not once the service says that it is gone. */
const isGone = (error: Error) => error instanceof ApiError && [403, 404].includes(error.status);

export const cache: QueryClient = new QueryClient({
  queryCache: new QueryCache({
    onError(error, query) {
      noticeSignOut(error);
      if (isGone(error)) query.setState({ data: undefined });
    },
  }),
  mutationCache: new MutationCache({ onError: noticeSignOut }),
  defaultOptions: {
    // "always", because a laptop without a network still reaches a service on loopback.
    queries: {
      networkMode: "always",
      refetchOnWindowFocus: false, // the event stream catches up
      retry: (failures, error) => failures < 2 && error instanceof ApiError && [0, 502, 503].includes(error.status),
    },
    mutations: { networkMode: "always" },
  },
});

export function refresh(topic: "jobs" | "corpora" | "models" | "keys" | "glossaries" | "documents"): Promise<void> {
  return cache.invalidateQueries({ queryKey: [topic] });
}

/** Drops the answers that no page is showing, so that the next page to need one asks the service. */
export function forgetUnused(): void {
  cache.removeQueries({ type: "inactive" });
}
