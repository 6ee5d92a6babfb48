/** The server's events say what has changed, and whatever shows that is read again. */

import { focusManager, type Query } from "@tanstack/react-query";
import { useEffect, useState } from "react";
import { cache } from "./cache";
import { address } from "./client";
import { sessionQuery } from "./session";

const RETRY_MILLISECONDS = 2000;
/** A key that may only translate gets no events, so these are read again whenever its user comes back to the tab. */
const TRANSLATORS_TOPICS = ["glossaries", "documents", "languages"];

function outdates(topic: string, [root, part]: readonly unknown[]): boolean {
  if (topic.startsWith("job:")) return root === "jobs" && (part === "list" || topic === `job:${String(part)}`);
  if (root === "glossary") return topic === "glossaries";
  // The end of a job seals a version, and the workers decide why a job waits.
  return root === topic || (topic === "jobs" && root === "models") || (topic === "workers" && root === "jobs");
}

const pending = new Set<string>();
let queue: Promise<unknown> = Promise.resolve();

/** Runs `task` after every task that was queued before it. */
function enqueue(task: () => Promise<void>): Promise<void> {
  const done = queue.then(task);
  queue = Promise.allSettled([done]);
  return done;
}

async function waitForReads(predicate?: (query: Query) => boolean) {
  const underWay = cache.getQueryCache().findAll({ predicate, fetchStatus: "fetching" });
  await Promise.allSettled(underWay.map((query) => Promise.resolve(query.promise)));
}

/** One round at a time, so that a slow server is not buried, and no answer is older than the news. */
function readAgain(topics: string[]): Promise<void> {
  topics.forEach((topic) => pending.add(topic));
  return enqueue(async () => {
    const round = [...pending];
    const predicate = (query: Query) => round.some((topic) => outdates(topic, query.queryKey));
    pending.clear();
    await waitForReads(predicate);
    await cache.invalidateQueries({ predicate });
  });
}

/** Runs `task` once the reads under way have ended. Events that come meanwhile are followed after it. */
export function withUpdatesPaused(task: () => Promise<void>): Promise<void> {
  return enqueue(async () => {
    await waitForReads();
    await task();
  });
}

/** False while the connection is down. Each new one starts with all topics, which is how a page catches up. */
export function useLive(enabled: boolean): boolean {
  const [connected, setConnected] = useState(true);
  useEffect(() => {
    if (!enabled) return focusManager.subscribe((focused) => focused && void readAgain(TRANSLATORS_TOPICS));
    let source: EventSource | undefined;
    let retry: number | undefined;

    function close() {
      source?.close();
      clearTimeout(retry);
    }
    function open() {
      close();
      if (document.hidden) return; // a browser allows only six connections to a host, for all its tabs
      source = new EventSource(address("events"));
      source.addEventListener("changed", (event: MessageEvent<string>) => {
        setConnected(true);
        void readAgain(JSON.parse(event.data) as string[]);
      });
      source.onerror = () => {
        close(); // its own retries end at the first refusal
        setConnected(false);
        void cache.invalidateQueries(sessionQuery);
        retry = setTimeout(open, RETRY_MILLISECONDS);
      };
    }

    open();
    document.addEventListener("visibilitychange", open);
    return () => {
      document.removeEventListener("visibilitychange", open);
      close();
    };
  }, [enabled]);
  return connected;
}
