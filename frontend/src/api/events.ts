/**
 * Keeps the pages up to date. The server's events name the topics that have changed, whose queries are then refetched.
 */

import { focusManager, type Query } from "@tanstack/react-query";
import { useEffect, useState } from "react";
import { queryClient } from "./cache";
import { apiUrl } from "./client";
import { sessionQuery } from "./session";

const RETRY_MILLISECONDS = 2000;
/** A key that may only translate gets no events, so these are read again whenever its user comes back to the tab. */
const TOPICS_WITHOUT_EVENTS = ["glossaries", "memories", "documents", "languages"];

/** Whether a change of this topic makes the query with this key stale. */
function outdates(topic: string, [root, part]: readonly unknown[]): boolean {
  if (topic.startsWith("job:")) return root === "jobs" && (part === "list" || topic === `job:${String(part)}`);
  if (root === "glossary") return topic === "glossaries";
  if (root === "keys" && topic === "memories") return true; // a key loses a default memory that is deleted
  if (root === "projects") return ["workers", "corpora", "memories", "documents"].includes(topic); // which change the usage
  if (root === "members" || root === "people") return topic === "keys"; // people act through keys
  // The end of a job seals a version, and the workers decide why a job waits.
  return root === topic || (topic === "jobs" && root === "models") || (topic === "workers" && root === "jobs");
}

const pendingTopics = new Set<string>();
let queue: Promise<unknown> = Promise.resolve();

/** Runs `task` after every task that was queued before it. */
function enqueue(task: () => Promise<void>): Promise<void> {
  const done = queue.then(task);
  queue = Promise.allSettled([done]);
  return done;
}

async function waitForReads(predicate?: (query: Query) => boolean) {
  const underWay = queryClient.getQueryCache().findAll({ predicate, fetchStatus: "fetching" });
  await Promise.allSettled(underWay.map((query) => Promise.resolve(query.promise)));
}

/**
 * Refetches the queries of these topics. One round runs at a time, so that a slow server is not buried, and no answer
 * is older than the event.
 */
function refetchTopics(topics: string[]): Promise<void> {
  topics.forEach((topic) => pendingTopics.add(topic));
  return enqueue(async () => {
    const roundTopics = [...pendingTopics];
    const predicate = (query: Query) => roundTopics.some((topic) => outdates(topic, query.queryKey));
    pendingTopics.clear();
    await waitForReads(predicate);
    await queryClient.invalidateQueries({ predicate });
  });
}

/** Runs `task` once the reads under way have ended. Events that come meanwhile are followed after it. */
export function withUpdatesPaused(task: () => Promise<unknown>): Promise<void> {
  return enqueue(async () => {
    await waitForReads();
    await task();
  });
}

/**
 * Follows the server's events, and returns whether the connection is up. Each new connection starts with all topics,
 * which is how a page catches up after an outage.
 */
export function useServerEvents(mayReadEvents: boolean): boolean {
  const [connected, setConnected] = useState(true);
  useEffect(() => {
    if (!mayReadEvents)
      return focusManager.subscribe((focused) => focused && void refetchTopics(TOPICS_WITHOUT_EVENTS));
    let source: EventSource | undefined;
    let retry: number | undefined;

    function close() {
      source?.close();
      clearTimeout(retry);
    }
    function open() {
      close();
      if (document.hidden) return; // a browser allows only six connections to a host, for all its tabs
      source = new EventSource(apiUrl("events"));
      source.addEventListener("changed", (event: MessageEvent<string>) => {
        setConnected(true);
        void refetchTopics(JSON.parse(event.data) as string[]);
      });
      source.onerror = () => {
        close(); // its own retries end at the first refusal
        setConnected(false);
        void queryClient.invalidateQueries(sessionQuery);
        retry = setTimeout(open, RETRY_MILLISECONDS);
      };
    }

    open();
    document.addEventListener("visibilitychange", open);
    return () => {
      document.removeEventListener("visibilitychange", open);
      close();
    };
  }, [mayReadEvents]);
  return connected;
}
