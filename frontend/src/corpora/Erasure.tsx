/** Erasing a corpus's text: the button that shows what will go, and what the page says afterwards. */

import { useQuery } from "@tanstack/react-query";
import { useState } from "react";
import { dropUnusedQueries, refresh } from "../api/cache";
import { api, unwrap } from "../api/client";
import { erasureQuery } from "../api/queries";
import type { Corpus, Erasure } from "../api/types";
import { ConfirmButton } from "../ui/Confirm";
import { formatCount, formatCountOf, formatDate } from "../ui/format";
import { Card } from "../ui/Page";
import { Loaded, Notice } from "../ui/States";
import { Code } from "../ui/Text";

const MAX_LISTED = 8;

/** A button that lists what an erasure would reach, and then erases. */
export function EraseButton({ corpus: { name, state } }: { corpus: Corpus }) {
  const [isOpen, setOpen] = useState(false);
  async function erase() {
    await unwrap(api.POST("/api/v1/corpora/{name}/erase", { params: { path: { name } } }));
    dropUnusedQueries(); // Cached reports still have the text.
    await refresh("corpora");
  }
  return (
    <ConfirmButton
      label={state === "erased" ? "Erase again" : "Erase"}
      question={`Erase the text of ${name}?`}
      confirmLabel="Erase for good"
      danger
      action={erase}
      onOpen={() => setOpen(true)}
      onClose={() => setOpen(false)}
      fields={isOpen && <ErasurePreview name={name} />}
    >
      Its text goes for good, with the copies in memories, reports, samples and logs. Its name, size and hash stay, and
      so do all scores and models.
    </ConfirmButton>
  );
}

function ErasurePreview({ name }: { name: string }) {
  return (
    <Loaded query={useQuery(erasureQuery(name))}>
      {(erasure) =>
        sectionsOf(erasure).map(
          ([heading, names]) =>
            names.length > 0 && (
              <p key={heading}>
                <b>{heading}:</b> {listSome(names)}
              </p>
            ),
        )
      }
    </Loaded>
  );
}

function sectionsOf(erasure: Erasure): [string, string[]][] {
  const { corpora, files, jobs, memories, models, other_corpora, other_memories } = erasure;
  return [
    ["Corpora that lose their text", corpora.map(({ name }) => name)],
    ["Uploads that go", files.map(({ name }) => name)],
    ["Jobs that lose their samples, logs and sentences", jobs.map(({ name, id }) => `${name} ${id.slice(0, 4)}`)],
    ["Memories that lose entries", memories.map(({ memory, entries }) => `${memory} (${formatCount(entries)})`)],
    ["Models that have learned from it, and stay", models],
    ["Other corpora from the same uploads, which stay", other_corpora],
    ["Memories filled from the same uploads, whose entries stay", other_memories],
  ];
}

function listSome(names: string[]): string {
  const listed = names.slice(0, MAX_LISTED).join(", ");
  return names.length > MAX_LISTED ? `${listed} and ${formatCount(names.length - MAX_LISTED)} more` : listed;
}

/** What is left of an erased corpus. */
export function ErasedCorpus({ corpus: { erased_at, size, sha256 } }: { corpus: Corpus }) {
  return (
    <>
      <Notice tone="info" title={`Erased ${formatDate(erased_at!)}`}>
        Its text has gone, with the copies in reports, samples and logs. The models that have learned from it keep its
        name and hash in their history.
      </Notice>
      {sha256 && (
        <Card title="Hash" about={`The SHA-256 of its ${formatCountOf(size ?? 0, "example")}.`}>
          <Code label="SHA-256">{sha256}</Code>
        </Card>
      )}
    </>
  );
}
