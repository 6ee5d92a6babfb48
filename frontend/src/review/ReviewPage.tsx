import { useQuery } from "@tanstack/react-query";
import { CircleCheck, Download } from "lucide-react";
import { useEffect } from "react";
import { useBlocker, useParams } from "react-router";
import { apiUrl } from "../api/client";
import type { DocumentTask } from "../api/types";
import { describeLanguages } from "../models/model";
import { Select, Toggle } from "../ui/Controls";
import { formatCount, formatCountOf, joinSentences } from "../ui/format";
import { Card, Page } from "../ui/Page";
import { EmptyState, Loaded, Notice } from "../ui/States";
import { useUrlChoice, useUrlParams } from "../ui/urlState";
import { documentQuery, orderQuery } from "./queries";
import { SegmentList } from "./SegmentList";
import { ShortcutList } from "./shortcuts";
import { useEdits, type Edits } from "./useEdits";

const PARENT = { to: "/translate/documents", label: "Documents" };
const ORDERS = ["confidence", "file"] as const;
const ORDER_LABELS = { confidence: "The most doubtful first", file: "In the order of the file" };
const SAVED_AS = { entry: "is in the memory", suggestion: "is suggested for the memory" };

/** The review of one document: its segments side by side, to accept or correct, and its download. */
export function ReviewPage() {
  const { id = "" } = useParams();
  return (
    <Loaded query={useQuery(documentQuery(id))}>
      {(task) =>
        task.state === "done" ? (
          <Review key={id} task={task} />
        ) : (
          <Page title={task.name} parent={PARENT}>
            {task.error ? (
              <Notice tone="bad">{task.error}</Notice>
            ) : (
              <progress aria-label="Progress of the translation" value={task.fraction} />
            )}
          </Page>
        )
      }
    </Loaded>
  );
}

function Review({ task }: { task: DocumentTask }) {
  const [order, chooseOrder] = useUrlChoice("order", ORDERS);
  const [params, setParams] = useUrlParams();
  const onlyUnreviewed = params.has("unreviewed");
  const ordered = useQuery(orderQuery(task.id, order, onlyUnreviewed));
  const edits = useEdits(task.id);
  const numSegments = task.num_segments ?? 0;

  async function download() {
    await edits.settled();
    Object.assign(document.createElement("a"), { href: apiUrl("documents", task.id, "result"), download: "" }).click();
  }
  const memory = task.memory ? `memory ${task.memory}` : "no memory, so a review changes only this file";
  return (
    <Page
      title={task.name}
      parent={PARENT}
      about={`${task.model} · ${describeLanguages(task)} · ${memory}`}
      actions={
        <>
          <Toggle checked={onlyUnreviewed} onChange={(checked) => setParams({ unreviewed: checked ? "1" : null })}>
            Only unreviewed
          </Toggle>
          <Select
            label="Order"
            options={ORDERS}
            value={order}
            onChange={chooseOrder}
            labelOf={(o) => ORDER_LABELS[o]}
          />
          <button type="button" className="primary" onClick={() => void download()}>
            <Download />
            Download
          </button>
        </>
      }
    >
      <div className="review-bar">
        <div className="row">
          <progress aria-label="Progress of the review" value={task.num_reviewed} max={numSegments || 1} />
          <strong>
            {formatCount(task.num_reviewed)} of {formatCount(numSegments)} reviewed
          </strong>
          <span className="hint" role="status">
            {describeWork(edits)}
          </span>
        </div>
        <ShortcutList />
        <LeavingGuard numUnsaved={Object.keys({ ...edits.drafts, ...edits.errors }).length} />
      </div>
      <Card flush>
        <Loaded query={ordered}>
          {({ numbers, reviewed }) =>
            numbers.length ? (
              <SegmentList
                key={`${order} ${onlyUnreviewed}`}
                task={task}
                numbers={numbers}
                reviewed={reviewed}
                edits={edits}
                onDownload={() => void download()}
              />
            ) : (
              <EmptyState icon={CircleCheck} title="Nothing is left to review" />
            )
          }
        </Loaded>
      </Card>
    </Page>
  );
}

/** Says what has come of the last accepted segment, and how many edits the download does not have. */
function describeWork({ lastOutcome, drafts, saving }: Edits): string {
  const numDrafts = Object.keys(drafts).filter((number) => !saving[Number(number)]).length;
  const unsaved = numDrafts > 0 && `${formatCountOf(numDrafts, "edit")} not yet accepted.`;
  if (!lastOutcome) return joinSentences(unsaved);
  const { segment, saved_as: savedAs, retranslated, notes } = lastOutcome;
  return joinSentences(
    `Segment ${segment.number} ${savedAs ? SAVED_AS[savedAs] : "is saved"}.`,
    retranslated.length > 0 && `${formatCountOf(retranslated.length, "segment")} like it translated again.`,
    ...notes,
    unsaved,
  );
}

/** Asks before the reviewer leaves the page with edits that they have not accepted. */
function LeavingGuard({ numUnsaved }: { numUnsaved: number }) {
  const hasUnsaved = numUnsaved > 0;
  const blocker = useBlocker(
    ({ currentLocation, nextLocation }) => hasUnsaved && currentLocation.pathname !== nextLocation.pathname,
  );
  useEffect(() => {
    if (!hasUnsaved) return;
    const ask = (event: BeforeUnloadEvent) => event.preventDefault();
    addEventListener("beforeunload", ask);
    return () => removeEventListener("beforeunload", ask);
  }, [hasUnsaved]);
  if (blocker.state !== "blocked") return null;
  const choices = (
    <div className="row">
      <button type="button" autoFocus onClick={() => blocker.reset()}>
        Stay
      </button>
      <button type="button" className="danger" onClick={() => blocker.proceed()}>
        Leave
      </button>
    </div>
  );
  return (
    <Notice tone="bad" action={choices}>
      {`If you leave, you lose ${formatCountOf(numUnsaved, "edit")} that you have not accepted.`}
    </Notice>
  );
}
