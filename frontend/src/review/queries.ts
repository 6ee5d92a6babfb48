/** What the review page reads from the service, and sends to it. */

import { queryOptions } from "@tanstack/react-query";
import type { MethodResponse } from "openapi-fetch";
import { api, unwrap } from "../api/client";
import type { components } from "../api/schema";

// Not the schema's own type, because the client types the pairs of terms as arrays of any length.
export type Segment = MethodResponse<typeof api, "get", "/api/v1/documents/{id}/segments">["items"][number];
export type SegmentOrder = "confidence" | "file";

const REFRESH_MILLISECONDS = 10_000; // for what other reviewers do. A key that may only translate gets no events

export const documentQuery = (id: string) =>
  queryOptions({
    queryKey: ["documents", id],
    queryFn: () => unwrap(api.GET("/api/v1/documents/{id}", { params: { path: { id } } })),
    refetchInterval: ({ state }) =>
      ["queued", "translating"].includes(state.data?.state ?? "") ? 1000 : REFRESH_MILLISECONDS,
  });

/** The numbers of the segments to go through, and of those that are reviewed. It is read once, so nothing jumps. */
export const orderQuery = (id: string, order: SegmentOrder, onlyUnreviewed: boolean) =>
  queryOptions({
    queryKey: ["segment order", id, order, onlyUnreviewed],
    async queryFn() {
      const read = (state?: "reviewed") =>
        unwrap(api.GET("/api/v1/documents/{id}/segment-order", { params: { path: { id }, query: { order, state } } }));
      const [all, done] = await Promise.all([read(), read("reviewed")]);
      const reviewed = new Set(done.numbers);
      return { numbers: all.numbers.filter((number) => !(onlyUnreviewed && reviewed.has(number))), reviewed };
    },
    staleTime: "static",
    gcTime: 0,
  });

export const segmentsQuery = (id: string, numbers: number[]) =>
  queryOptions({
    queryKey: ["documents", id, "segments", numbers],
    queryFn: () =>
      unwrap(api.GET("/api/v1/documents/{id}/segments", { params: { path: { id }, query: { number: numbers } } })),
    enabled: numbers.length > 0,
    refetchInterval: REFRESH_MILLISECONDS,
  });

export const sendReview = (id: string, number: number, body: components["schemas"]["SegmentReview"]) =>
  unwrap(api.PUT("/api/v1/documents/{id}/segments/{number}", { params: { path: { id, number } }, body }));
