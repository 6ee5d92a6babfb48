import { useMutation } from "@tanstack/react-query";
import { ArrowUpDown, X } from "lucide-react";
import { useState } from "react";
import { useNavigate } from "react-router";
import { refresh } from "../api/cache";
import { answer, api } from "../api/client";
import { upload, useStopper } from "../api/upload";
import { DropZone } from "../ui/DropZone";
import { bytes, percent } from "../ui/format";
import { Card } from "../ui/Page";
import { guess } from "./guessing";
import { ImportFields } from "./ImportFields";
import { choicesOf, newCorpus, type Choices } from "./options";

/** `taken` are the names in use, so that nobody learns of a clash only after a long upload. */
export function AddCorpus({ taken }: { taken: string[] }) {
  const navigate = useNavigate();
  const [files, setFiles] = useState<File[]>([]);
  const [typed, setTyped] = useState<Partial<Choices>>({});
  const [shares, setShares] = useState<number[]>([]);
  const stopper = useStopper();

  const [first, second] = files.map((file) => guess(file.name));
  const guessed = {
    name: first?.name ?? "",
    source_language: first?.language ?? "",
    target_language: second?.language ?? "",
  };
  const fields: Choices = { ...choicesOf({}), ...guessed, ...typed };
  const clash = taken.includes(fields.name);

  const adding = useMutation({
    async mutationFn() {
      const signal = stopper.start();
      const ids: string[] = [];
      for (const file of files) {
        const report = (share: number) => setShares([...ids.map(() => 1), share]);
        ids.push((await upload(file, report, signal)).id);
      }
      const { name } = await answer(api.POST("/api/v1/corpora", { body: newCorpus(fields, ids) }));
      if (!signal.aborted) await navigate(`/corpora/${name}`);
      await refresh("corpora");
    },
  });

  function swap() {
    setFiles([files[1]!, files[0]!, ...files.slice(2)]);
    setTyped({ ...typed, source_language: fields.target_language, target_language: fields.source_language });
  }
  return (
    <Card title="Add a corpus">
      <form
        className="stack"
        onSubmit={(event) => {
          event.preventDefault();
          if (!clash) adding.mutate();
        }}
      >
        <fieldset className="stack" disabled={adding.isPending}>
          <DropZone
            hint="TMX, XLIFF, PO, XLSX, CSV, TSV, JSON Lines, a WMT test set, or a text file for each language. They may be compressed."
            onFiles={(added) => !adding.isPending && setFiles([...files, ...added])}
          />
          {files.length > 0 && (
            <>
              <ul className="files">
                {files.map((file, n) => (
                  <li key={n}>
                    <span className="muted">{second ? (["Source", "Target"][n] ?? "Reference") : "File"}</span>
                    <bdi>{file.name}</bdi>
                    {adding.isPending && <progress aria-label={`Upload of ${file.name}`} value={shares[n] ?? 0} />}
                    <span className="muted">{adding.isPending ? percent(shares[n] ?? 0) : bytes(file.size)}</span>
                    <button
                      type="button"
                      className="icon"
                      aria-label={`Remove ${file.name}`}
                      onClick={() => setFiles(files.toSpliced(n, 1))}
                    >
                      <X />
                    </button>
                  </li>
                ))}
              </ul>
              <ImportFields
                choices={fields}
                onChange={(change) => setTyped({ ...typed, ...change })}
                error={adding.error}
                nameTaken={clash && !adding.isPending}
              />
            </>
          )}
        </fieldset>
        {files.length > 0 && (
          <div className="row">
            <button className="primary" disabled={adding.isPending}>
              Upload and import
            </button>
            {adding.isPending ? (
              <button type="button" onClick={stopper.stop}>
                Stop
              </button>
            ) : (
              second && (
                <button type="button" onClick={swap}>
                  <ArrowUpDown />
                  Swap source and target
                </button>
              )
            )}
          </div>
        )}
      </form>
    </Card>
  );
}
