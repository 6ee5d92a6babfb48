import { useMutation } from "@tanstack/react-query";
import { useState } from "react";
import { useNavigate } from "react-router";
import { refresh } from "../api/cache";
import { answer, api } from "../api/client";
import type { Corpus } from "../api/types";
import { Card } from "../ui/Page";
import { ImportFields } from "./ImportFields";
import { choicesOf, newCorpus, type Choices } from "./options";

/** The same uploads, read another way. Only a failed import gives up its name. */
export function ImportAgain({ corpus, onDone }: { corpus: Corpus; onDone?: () => void }) {
  const navigate = useNavigate();
  const [choices, setChoices] = useState<Choices>({
    name: corpus.state === "failed" ? corpus.name : `${corpus.name.slice(0, 62)}-2`,
    source_language: corpus.source_language,
    target_language: corpus.target_language ?? "",
    ...choicesOf(corpus.options),
  });
  const adding = useMutation({
    async mutationFn() {
      const { name } = await answer(api.POST("/api/v1/corpora", { body: newCorpus(choices, corpus.files) }));
      onDone?.();
      await navigate(`/corpora/${name}`);
      await refresh("corpora");
    },
  });
  return (
    <Card title="Import again" about="From the files that are uploaded already.">
      <form
        className="stack"
        onSubmit={(event) => {
          event.preventDefault();
          adding.mutate();
        }}
      >
        <ImportFields
          choices={choices}
          onChange={(change) => setChoices({ ...choices, ...change })}
          error={adding.error}
          startsOpen
        />
        <div className="row">
          <button className="primary" disabled={adding.isPending}>
            Import
          </button>
        </div>
      </form>
    </Card>
  );
}
