/** The segments in an order that is fixed when the list opens, a page at a time, and the reviewer's way through them. */

import { useQuery } from "@tanstack/react-query";
import { useState } from "react";
import type { DocumentTask } from "../api/types";
import { Loaded, Notice } from "../ui/States";
import { Pager } from "../ui/Table";
import { segmentsQuery } from "./queries";
import { SegmentRow } from "./SegmentRow";
import { useShortcuts, type Command } from "./shortcuts";
import type { Edits } from "./useEdits";

const PAGE_SIZE = 50;

interface SegmentListProps {
  task: DocumentTask;
  numbers: number[];
  /** The numbers of the segments that were reviewed when the list opened. */
  reviewed: Set<number>;
  edits: Edits;
  onDownload: () => void;
}

export function SegmentList({ task, numbers, reviewed, edits, onDownload }: SegmentListProps) {
  const firstUnreviewed = numbers.findIndex((number) => !reviewed.has(number));
  const [position, setPosition] = useState(Math.max(firstUnreviewed, 0));
  const offset = position - (position % PAGE_SIZE);
  const pageNumbers = numbers.slice(offset, offset + PAGE_SIZE);
  const page = useQuery(segmentsQuery(task.id, pageNumbers));
  const nextPage = useQuery(segmentsQuery(task.id, numbers.slice(offset + PAGE_SIZE, offset + 2 * PAGE_SIZE)));
  const fetched = [page, nextPage].flatMap(({ data }) => data?.items ?? []);
  const segments = new Map(fetched.map((segment) => [segment.number, edits.latest(segment)]));
  const current = segments.get(numbers[position]!);

  function isOpen(number: number) {
    const state = (segments.get(number) ?? edits.answered[number])?.state ?? "unreviewed";
    return state === "unreviewed" && !reviewed.has(number) && !edits.saving[number];
  }

  /** Goes to the next unreviewed segment, or to the first if none follows, unless the reviewer has moved meanwhile. */
  function goOn() {
    const following = numbers.findIndex((number, index) => index > position && isOpen(number));
    const next = following >= 0 ? following : numbers.findIndex((number, index) => index < position && isOpen(number));
    if (next >= 0) setPosition((present) => (present === position ? next : present));
  }

  function carryOut(command: Command) {
    if (command.name === "download") return onDownload();
    if (command.name === "move") return setPosition(Math.min(Math.max(position + command.by, 0), numbers.length - 1));
    if (!current || edits.saving[current.number]) return;
    if (command.name === "accept") {
      const saved = edits.accept(current, command.force);
      // An edit may be refused, so the reviewer stays with it until it is saved.
      if (edits.drafts[current.number]) void saved.then((isSaved) => isSaved && goOn());
      else goOn();
    } else if (command.name === "discard") {
      edits.discard(current.number);
    } else {
      const text = command.name === "match" ? current.matches[command.index]?.target : current.source;
      if (text !== undefined) edits.type(current, text);
    }
  }
  useShortcuts(carryOut);

  const refused = numbers.findIndex((number, index) => edits.errors[number] && index !== position);
  const turnTo = (page: number) => setPosition((page - 1) * PAGE_SIZE);
  return (
    <>
      <Loaded query={page}>
        {() => (
          <ol className="segment-list" aria-label="Segments">
            {pageNumbers.map((number, index) => {
              const segment = segments.get(number);
              return (
                segment && (
                  <SegmentRow
                    key={number}
                    task={task}
                    segment={segment}
                    edits={edits}
                    isCurrent={offset + index === position}
                    onChoose={() => setPosition(offset + index)}
                    onCommand={carryOut}
                  />
                )
              );
            })}
          </ol>
        )}
      </Loaded>
      <Pager paging={{ page: offset / PAGE_SIZE + 1, limit: PAGE_SIZE, offset, turnTo }} total={numbers.length} />
      {refused >= 0 && (
        <div className="review-alert">
          <Notice tone="bad" action={<button onClick={() => setPosition(refused)}>Go to it</button>}>
            {`Segment ${numbers[refused]} is not saved.`}
          </Notice>
        </div>
      )}
    </>
  );
}
