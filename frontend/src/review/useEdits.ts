/** A reviewer's own work: what they have typed, what is being saved, and what the service has answered. */

import { useMutation } from "@tanstack/react-query";
import { useRef, useState } from "react";
import { queryClient, refresh } from "../api/cache";
import { ApiError } from "../api/client";
import { documentQuery, sendReview, type Segment } from "./queries";

type ByNumber<T> = Partial<Record<number, T>>;
type Outcome = Awaited<ReturnType<typeof sendReview>>;

/** An edit that is not saved, with the revision of the segment that it was begun on. */
interface Draft {
  text: string;
  revision?: number;
}

export type Edits = ReturnType<typeof useEdits>;

/** Keeps all that apart from the lists that are fetched, so that no refresh can undo any of it. */
export function useEdits(id: string) {
  const [drafts, setDrafts] = useState<ByNumber<Draft>>({});
  const [errors, setErrors] = useState<ByNumber<Error>>({});
  const [saving, setSaving] = useState<ByNumber<true>>({});
  const [answered, setAnswered] = useState<ByNumber<Segment>>({});
  const [lastOutcome, setLastOutcome] = useState<Outcome>();
  const pending = useRef(new Map<number, Promise<boolean>>());
  const { mutateAsync } = useMutation({
    mutationFn: (review: { number: number; target: string; revision?: number; force: boolean }) =>
      sendReview(id, review.number, { target: review.target, revision: review.revision, force: review.force }),
  });

  /** Returns a fetched segment, or a later state of it that an answer has brought. */
  function latest(segment: Segment): Segment {
    const other = answered[segment.number];
    return other && other.revision > segment.revision ? other : segment;
  }

  function type({ number, target, revision }: Segment, text: string) {
    // A text area has only one kind of line break.
    const isUnchanged = text === target.replaceAll("\r\n", "\n");
    setDrafts((all) => withItem(all, number, isUnchanged ? undefined : { revision, ...all[number], text }));
  }

  function discard(number: number) {
    setDrafts((all) => withItem(all, number, undefined));
    setErrors((all) => withItem(all, number, undefined));
  }

  async function send({ number, target, revision }: Segment, force: boolean): Promise<boolean> {
    const draft = drafts[number] ?? { text: target, revision };
    setSaving((all) => withItem(all, number, true));
    setErrors((all) => withItem(all, number, undefined));
    try {
      const outcome = await mutateAsync({ number, target: draft.text, revision: draft.revision, force });
      setAnswered((all) => withNewest(all, [outcome.segment, ...outcome.retranslated]));
      setLastOutcome(outcome);
      discard(number);
      queryClient.setQueryData(
        documentQuery(id).queryKey,
        (task) => task && { ...task, num_reviewed: Math.max(task.num_reviewed, outcome.num_reviewed) },
      );
      return true;
    } catch (error) {
      setErrors((all) => withItem(all, number, error as Error));
      if (error instanceof ApiError && error.status === 409) {
        // The other reviewer's text is shown beside this one, which may then replace it.
        await refresh("documents");
        setDrafts((all) => withItem(all, number, { text: draft.text }));
      }
      return false;
    } finally {
      pending.current.delete(number);
      setSaving((all) => withItem(all, number, undefined));
    }
  }

  /** Accepts a segment as the reviewer sees it, and resolves to whether that has succeeded. */
  function accept(segment: Segment, force: boolean): Promise<boolean> {
    const saved = pending.current.get(segment.number) ?? send(segment, force);
    pending.current.set(segment.number, saved);
    return saved;
  }

  /** Resolves when all that has been accepted has its answer. */
  const settled = () => Promise.all(pending.current.values());

  return { drafts, errors, saving, answered, lastOutcome, latest, type, discard, accept, settled };
}

function withItem<T>(items: ByNumber<T>, number: number, item: T | undefined): ByNumber<T> {
  const changed = { ...items, [number]: item };
  if (item === undefined) delete changed[number];
  return changed;
}

/** Adds segments, unless an answer that has overtaken theirs has brought a later state. */
function withNewest(known: ByNumber<Segment>, segments: Segment[]): ByNumber<Segment> {
  const newer = segments.filter(({ number, revision }) => revision >= (known[number]?.revision ?? 0));
  return { ...known, ...Object.fromEntries(newer.map((segment) => [segment.number, segment])) };
}
