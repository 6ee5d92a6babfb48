/** A key starts with the topic that outdates it (see live.ts). A job's own keys go on with its id. */

import { keepPreviousData, queryOptions } from "@tanstack/react-query";
import { withExtremesMarked } from "../charts/series";
import { answer, api, everything } from "./client";
import type { operations } from "./schema";

export type JobFilter = NonNullable<operations["list_jobs"]["parameters"]["query"]>;

const BINS = 300; // about one for every two pixels of a chart

export const jobsQuery = (query: JobFilter) =>
  queryOptions({
    queryKey: ["jobs", "list", query],
    queryFn: () => answer(api.GET("/api/v1/jobs", { params: { query } })),
  });

export const allJobsQuery = (filter: JobFilter) =>
  queryOptions({
    queryKey: ["jobs", "list", "all", filter],
    queryFn: () => everything((page) => api.GET("/api/v1/jobs", { params: { query: { ...filter, ...page } } })),
  });

export const sparklinesQuery = (job: string[], name: string[]) =>
  queryOptions({
    queryKey: ["jobs", "list", "sparklines", job, name],
    queryFn: () => answer(api.GET("/api/v1/metrics", { params: { query: { job, name, bins: 24 } } })),
    enabled: job.length > 0,
    placeholderData: keepPreviousData,
  });

export const jobQuery = (id: string) =>
  queryOptions({
    queryKey: ["jobs", id],
    queryFn: () => answer(api.GET("/api/v1/jobs/{id}", { params: { path: { id } } })),
  });

export const curvesQuery = (id: string, range?: { from_step: number; to_step: number }) =>
  queryOptions({
    queryKey: ["jobs", id, "curves", range],
    queryFn: async () => {
      const params = { path: { id }, query: { bins: BINS, ...range } };
      return withExtremesMarked(
        await answer(api.GET("/api/v1/jobs/{id}/metrics", { params })),
        range?.from_step ?? 0,
        BINS,
      );
    },
  });

export const samplesQuery = (id: string, query: { offset: number; limit: number }) =>
  queryOptions({
    queryKey: ["jobs", id, "samples", query],
    queryFn: () => answer(api.GET("/api/v1/jobs/{id}/samples", { params: { path: { id }, query } })),
    placeholderData: keepPreviousData,
  });

export const checkpointsQuery = (id: string) =>
  queryOptions({
    queryKey: ["jobs", id, "checkpoints"],
    queryFn: () => everything((query) => api.GET("/api/v1/jobs/{id}/checkpoints", { params: { path: { id }, query } })),
  });

export const attemptsQuery = (id: string) =>
  queryOptions({
    queryKey: ["jobs", id, "attempts"],
    queryFn: () => everything((query) => api.GET("/api/v1/jobs/{id}/attempts", { params: { path: { id }, query } })),
  });

export const artifactsQuery = (id: string) =>
  queryOptions({
    queryKey: ["jobs", id, "artifacts"],
    queryFn: () => everything((query) => api.GET("/api/v1/jobs/{id}/artifacts", { params: { path: { id }, query } })),
  });

export const logQuery = (id: string) =>
  queryOptions({
    queryKey: ["jobs", id, "log"],
    // An empty body comes as undefined.
    queryFn: async () =>
      (await answer(
        api.GET("/api/v1/jobs/{id}/logs", { params: { path: { id }, query: { tail: 50_000 } }, parseAs: "text" }),
      )) ?? "",
  });

/** A JSON Lines artifact of a job that has succeeded, which never changes. */
export const rowsQuery = <Row>(id: string, path: string) =>
  queryOptions({
    queryKey: ["artifact", id, path],
    queryFn: async () => {
      const params = { path: { id, path } };
      const text = await answer(api.GET("/api/v1/jobs/{id}/artifacts/{path}", { params, parseAs: "text" }));
      return text.split("\n").flatMap((line) => (line ? [JSON.parse(line) as Row] : []));
    },
    staleTime: Infinity,
  });

export const workersQuery = queryOptions({
  queryKey: ["workers"],
  queryFn: () => everything((query) => api.GET("/api/v1/workers", { params: { query } })),
});

export const corporaQuery = queryOptions({
  queryKey: ["corpora"],
  queryFn: () => everything((query) => api.GET("/api/v1/corpora", { params: { query } })),
});

export const corpusQuery = (name: string) =>
  queryOptions({
    queryKey: ["corpora", name],
    queryFn: () => answer(api.GET("/api/v1/corpora/{name}", { params: { path: { name } } })),
  });

export const examplesQuery = (name: string, query: { offset: number; limit: number }) =>
  queryOptions({
    queryKey: ["corpora", name, "examples", query],
    queryFn: () => answer(api.GET("/api/v1/corpora/{name}/examples", { params: { path: { name }, query } })),
    placeholderData: keepPreviousData,
  });

export const lengthsQuery = (name: string) =>
  queryOptions({
    queryKey: ["corpora", name, "lengths"],
    queryFn: () => answer(api.GET("/api/v1/corpora/{name}/lengths", { params: { path: { name } } })),
  });

export const modelsQuery = queryOptions({
  queryKey: ["models"],
  queryFn: () => everything((query) => api.GET("/api/v1/models", { params: { query } })),
});

export const modelQuery = (name: string) =>
  queryOptions({
    queryKey: ["models", name],
    queryFn: () => answer(api.GET("/api/v1/models/{name}", { params: { path: { name } } })),
  });

export const keysQuery = queryOptions({
  queryKey: ["keys"],
  queryFn: () => everything((query) => api.GET("/api/v1/keys", { params: { query } })),
});

export const languagesQuery = queryOptions({
  queryKey: ["languages"],
  queryFn: () => everything((query) => api.GET("/api/v1/languages", { params: { query } })),
});

/** Those that a name can stand for, with the team's, which a key may use without being allowed to read them. */
export const usableGlossariesQuery = queryOptions({
  queryKey: ["glossaries", "usable"],
  queryFn: () => everything((page) => api.GET("/api/v1/glossaries", { params: { query: { ...page, usable: true } } })),
});

export const glossariesQuery = queryOptions({
  queryKey: ["glossaries"],
  queryFn: () => everything((query) => api.GET("/api/v1/glossaries", { params: { query } })),
});
