/**
 * The queries that pages share. A query's key starts with the topic that makes it stale (see events.ts). The keys of
 * one job go on with its id.
 */

import { keepPreviousData, queryOptions } from "@tanstack/react-query";
import { withExtremesMarked } from "../charts/curves";
import { api, fetchAllPages, unwrap } from "./client";
import type { operations } from "./schema";
import type { Corpus, MemoryEntry } from "./types";

type JobFilter = NonNullable<operations["list_jobs"]["parameters"]["query"]>;

interface PageRange {
  limit: number;
  offset: number;
}

const BINS = 300; // about one for every two pixels of a chart

/** One page of the jobs that match a filter. */
export const jobsQuery = (query: JobFilter) =>
  queryOptions({
    queryKey: ["jobs", "list", query],
    queryFn: () => unwrap(api.GET("/api/v1/jobs", { params: { query } })),
  });

/** All jobs that match a filter. */
export const allJobsQuery = (filter: JobFilter) =>
  queryOptions({
    queryKey: ["jobs", "list", "all", filter],
    queryFn: () => fetchAllPages((page) => api.GET("/api/v1/jobs", { params: { query: { ...filter, ...page } } })),
  });

/** A few points of the named curves, for each of several jobs. */
export const sparklinesQuery = (job: string[], name: string[]) =>
  queryOptions({
    queryKey: ["jobs", "list", "sparklines", job, name],
    queryFn: () => unwrap(api.GET("/api/v1/metrics", { params: { query: { job, name, bins: 24 } } })),
    enabled: job.length > 0,
    placeholderData: keepPreviousData,
  });

export const jobQuery = (id: string) =>
  queryOptions({
    queryKey: ["jobs", id],
    queryFn: () => unwrap(api.GET("/api/v1/jobs/{id}", { params: { path: { id } } })),
  });

/** All curves of a job, downsampled to what a chart can show, either whole or within a range of steps. */
export const curvesQuery = (id: string, range?: { from_step: number; to_step: number }) =>
  queryOptions({
    queryKey: ["jobs", id, "curves", range],
    queryFn: async () => {
      const params = { path: { id }, query: { bins: BINS, ...range } };
      const curves = await unwrap(api.GET("/api/v1/jobs/{id}/metrics", { params }));
      return withExtremesMarked(curves, range?.from_step ?? 0, BINS);
    },
  });

/** A job's sample translations, with one item for each validation. */
export const samplesQuery = (id: string, query: PageRange) =>
  queryOptions({
    queryKey: ["jobs", id, "samples", query],
    queryFn: () => unwrap(api.GET("/api/v1/jobs/{id}/samples", { params: { path: { id }, query } })),
    placeholderData: keepPreviousData,
  });

export const checkpointsQuery = (id: string) =>
  queryOptions({
    queryKey: ["jobs", id, "checkpoints"],
    queryFn: () =>
      fetchAllPages((query) => api.GET("/api/v1/jobs/{id}/checkpoints", { params: { path: { id }, query } })),
  });

export const attemptsQuery = (id: string) =>
  queryOptions({
    queryKey: ["jobs", id, "attempts"],
    queryFn: () => fetchAllPages((query) => api.GET("/api/v1/jobs/{id}/attempts", { params: { path: { id }, query } })),
  });

export const artifactsQuery = (id: string) =>
  queryOptions({
    queryKey: ["jobs", id, "artifacts"],
    queryFn: () =>
      fetchAllPages((query) => api.GET("/api/v1/jobs/{id}/artifacts", { params: { path: { id }, query } })),
  });

/** The end of a job's log. */
export const logQuery = (id: string) =>
  queryOptions({
    queryKey: ["jobs", id, "log"],
    queryFn: async () => {
      const params = { path: { id }, query: { tail: 50_000 } };
      const text = await unwrap(api.GET("/api/v1/jobs/{id}/logs", { params, parseAs: "text" }));
      return text ?? ""; // an empty body comes as undefined
    },
  });

/** The rows of a job's JSON Lines artifact. It is fetched only once, because it never changes. */
export const jsonLinesQuery = <Row>(id: string, path: string) =>
  queryOptions({
    queryKey: ["artifact", id, path],
    queryFn: async () => {
      const params = { path: { id, path } };
      const text = await unwrap(api.GET("/api/v1/jobs/{id}/artifacts/{path}", { params, parseAs: "text" }));
      return text
        .split("\n")
        .filter(Boolean)
        .map((line) => JSON.parse(line) as Row);
    },
    staleTime: Infinity,
  });

export const workersQuery = queryOptions({
  queryKey: ["workers"],
  queryFn: () => fetchAllPages((query) => api.GET("/api/v1/workers", { params: { query } })),
});

export const corporaQuery = queryOptions({
  queryKey: ["corpora"],
  queryFn: () => fetchAllPages((query) => api.GET("/api/v1/corpora", { params: { query } })),
});

export const corpusQuery = (name: string) =>
  queryOptions({
    queryKey: ["corpora", name],
    queryFn: () => unwrap(api.GET("/api/v1/corpora/{name}", { params: { path: { name } } })),
  });

/**
 * A page of a corpus's examples. They never change, so no event refetches them, which would fail after an erasure.
 * The time of creation tells the corpus from a deleted one of the same name.
 */
export const examplesQuery = ({ name, created_at }: Corpus, query: { offset: number; limit: number }) =>
  queryOptions({
    queryKey: ["examples", name, created_at, query],
    queryFn: () => unwrap(api.GET("/api/v1/corpora/{name}/examples", { params: { path: { name }, query } })),
    placeholderData: keepPreviousData,
    staleTime: Infinity,
  });

/** The histograms of a corpus's sentence lengths. Like its examples, they never change. */
export const lengthsQuery = ({ name, created_at }: Corpus) =>
  queryOptions({
    queryKey: ["lengths", name, created_at],
    queryFn: () => unwrap(api.GET("/api/v1/corpora/{name}/lengths", { params: { path: { name } } })),
    staleTime: Infinity,
  });

/** What erasing a corpus would reach. It is never kept, because a stale answer would understate that. */
export const erasureQuery = (name: string) =>
  queryOptions({
    queryKey: ["erasure", name],
    queryFn: () => unwrap(api.GET("/api/v1/corpora/{name}/erasure", { params: { path: { name } } })),
    gcTime: 0,
  });

export const modelsQuery = queryOptions({
  queryKey: ["models"],
  queryFn: () => fetchAllPages((query) => api.GET("/api/v1/models", { params: { query } })),
});

export const modelQuery = (name: string) =>
  queryOptions({
    queryKey: ["models", name],
    queryFn: () => unwrap(api.GET("/api/v1/models/{name}", { params: { path: { name } } })),
  });

/** The models that other projects have lent to this one. Its key cannot be taken for that of a model's name. */
export const borrowedModelsQuery = queryOptions({
  queryKey: ["models", { loans: "borrowed" }],
  queryFn: () => fetchAllPages((query) => api.GET("/api/v1/borrowed-models", { params: { query } })),
});

/** The loans of this project's models to others. */
export const loansQuery = queryOptions({
  queryKey: ["models", { loans: "lent" }],
  queryFn: () => fetchAllPages((query) => api.GET("/api/v1/loans", { params: { query } })),
});

export const keysQuery = queryOptions({
  queryKey: ["keys"],
  queryFn: () => fetchAllPages((query) => api.GET("/api/v1/keys", { params: { query } })),
});

/** The keys without secrets through which people act, which hold their usage and their limits. */
export const peopleKeysQuery = queryOptions({
  queryKey: ["keys", "of people"],
  queryFn: () => fetchAllPages((page) => api.GET("/api/v1/keys", { params: { query: { ...page, people: true } } })),
});

export const projectsQuery = queryOptions({
  queryKey: ["projects"],
  queryFn: () => fetchAllPages((query) => api.GET("/api/v1/projects", { params: { query } })),
});

export const projectQuery = (name: string) =>
  queryOptions({
    queryKey: ["projects", name],
    queryFn: () => unwrap(api.GET("/api/v1/projects/{name}", { params: { path: { name } } })),
  });

export const membersQuery = queryOptions({
  queryKey: ["members"],
  queryFn: () => fetchAllPages((query) => api.GET("/api/v1/members", { params: { query } })),
});

export const peopleQuery = queryOptions({
  queryKey: ["people"],
  queryFn: () => fetchAllPages((query) => api.GET("/api/v1/people", { params: { query } })),
});

/** Whether people can sign in through an OpenID provider. */
export const providerQuery = queryOptions({
  queryKey: ["provider"],
  queryFn: () => unwrap(api.GET("/api/v1/session/provider")),
  staleTime: Infinity,
});

/** The language pairs that are served, each with the model that answers for it. */
export const languagesQuery = queryOptions({
  queryKey: ["languages"],
  queryFn: () => fetchAllPages((query) => api.GET("/api/v1/languages", { params: { query } })),
});

/** The glossaries that this key can translate with. It may use the team's without being allowed to read them. */
export const usableGlossariesQuery = queryOptions({
  queryKey: ["glossaries", "usable"],
  queryFn: () =>
    fetchAllPages((page) => api.GET("/api/v1/glossaries", { params: { query: { ...page, usable: true } } })),
});

/** The glossaries that this key can read. */
export const glossariesQuery = queryOptions({
  queryKey: ["glossaries"],
  queryFn: () => fetchAllPages((query) => api.GET("/api/v1/glossaries", { params: { query } })),
});

/** The translation memories that this key can read. */
export const memoriesQuery = queryOptions({
  queryKey: ["memories"],
  queryFn: () => fetchAllPages((query) => api.GET("/api/v1/memories", { params: { query } })),
});

/** The memories that are ready, which a key may know of without being allowed to read them. */
export const usableMemoriesQuery = queryOptions({
  queryKey: ["memories", { usable: true }],
  queryFn: () => fetchAllPages((page) => api.GET("/api/v1/memories", { params: { query: { ...page, usable: true } } })),
});

export const memoryQuery = (name: string) =>
  queryOptions({
    queryKey: ["memories", name],
    queryFn: () => unwrap(api.GET("/api/v1/memories/{name}", { params: { path: { name } } })),
  });

/** A page of the entries that contain a text, or the best few whose sources are similar to it. */
export const memoryEntriesQuery = (name: string, search: { text: string; isSimilar: boolean } & PageRange) =>
  queryOptions({
    queryKey: ["memories", name, "entries", search],
    queryFn(): Promise<{ items: MemoryEntry[]; total: number }> {
      const { text, isSimilar, limit, offset } = search;
      const path = { name };
      return isSimilar
        ? unwrap(api.GET("/api/v1/memories/{name}/matches", { params: { path, query: { source: text, limit } } }))
        : unwrap(
            api.GET("/api/v1/memories/{name}/entries", { params: { path, query: { search: text, limit, offset } } }),
          );
    },
    placeholderData: keepPreviousData,
  });

export const memorySuggestionsQuery = (name: string, query: PageRange) =>
  queryOptions({
    queryKey: ["memories", name, "suggestions", query],
    queryFn: () => unwrap(api.GET("/api/v1/memories/{name}/suggestions", { params: { path: { name }, query } })),
    placeholderData: keepPreviousData,
  });

export const memoryImportsQuery = (name: string, query: PageRange) =>
  queryOptions({
    queryKey: ["memories", name, "imports", query],
    queryFn: () => unwrap(api.GET("/api/v1/memories/{name}/imports", { params: { path: { name }, query } })),
    placeholderData: keepPreviousData,
  });

/** How much reviewers have edited on each day of the last year that had a review. */
export const memoryEditingQuery = (name: string) =>
  queryOptions({
    queryKey: ["memories", name, "editing"],
    queryFn: async () =>
      (await unwrap(api.GET("/api/v1/memories/{name}/editing", { params: { path: { name } } }))).items,
  });
