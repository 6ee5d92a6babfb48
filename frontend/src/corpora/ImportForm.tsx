import { useMutation } from "@tanstack/react-query";
import { ArrowUpDown, X } from "lucide-react";
import { useState } from "react";
import { useNavigate } from "react-router";
import { refresh } from "../api/cache";
import { answer, api } from "../api/client";
import type { Upload } from "../api/types";
import { upload, useStopper } from "../api/upload";
import { DropZone } from "../ui/DropZone";
import { bytes, percent } from "../ui/format";
import { ImportFields } from "./ImportFields";
import { holdsBothLanguages, suggestName } from "./naming";
import { choicesOf, newCorpus, type Choices } from "./options";

interface Props {
  /** Files that the service has already, and the choices to begin with. */
  earlier?: { uploads: Upload[]; choices: Choices };
  /** The names in use, so that nobody learns of a clash only after a long upload. */
  taken?: string[];
  onDone?: () => void;
}

/** The files of an import in their order, and how to read them. */
export function ImportForm({ earlier, taken = [], onDone }: Props) {
  const navigate = useNavigate();
  const [files, setFiles] = useState<(File | Upload)[]>(earlier?.uploads ?? []);
  const [typed, setTyped] = useState<Partial<Choices>>(earlier?.choices ?? {});
  const [shares, setShares] = useState<number[]>([]);
  const stopper = useStopper();

  const names = files.map((file) => file.name);
  const choices: Choices = {
    name: suggestName(names),
    source_language: "",
    target_language: "",
    ...choicesOf({}),
    ...typed,
  };
  const clash = taken.includes(choices.name);
  const areAligned = files.length > 1 && (choices.format === "text" || !names.some(holdsBothLanguages));

  const adding = useMutation({
    async mutationFn() {
      const signal = stopper.start();
      const ids: string[] = [];
      for (const file of files) {
        const report = (share: number) => setShares([...ids.map(() => 1), share]);
        ids.push((file instanceof File ? await upload(file, report, signal) : file).id);
      }
      const { name } = await answer(api.POST("/api/v1/corpora", { body: newCorpus(choices, ids) }));
      onDone?.();
      if (!signal.aborted) await navigate(`/corpora/${name}`);
      await refresh("corpora");
    },
  });
  const hasNewFiles = files.some((file) => file instanceof File);
  const isUploading = adding.isPending && hasNewFiles;

  /** A language that was typed stays with its file. */
  function swap() {
    setFiles([files[1]!, files[0]!, ...files.slice(2)]);
    setTyped({ ...typed, source_language: choices.target_language, target_language: choices.source_language });
  }
  return (
    <form
      className="stack"
      onSubmit={(event) => {
        event.preventDefault();
        if (!clash) adding.mutate();
      }}
    >
      <fieldset className="stack" disabled={adding.isPending}>
        <DropZone
          hint="Any number of TMX, XLIFF, PO, XLSX, CSV, TSV or JSON Lines files, a WMT test set, or a text file for each language. They may be compressed."
          onFiles={(added) => !adding.isPending && setFiles([...files, ...added])}
        />
        {files.length > 0 && (
          <>
            <ul className="files">
              {files.map((file, n) => (
                <li key={n}>
                  <span className="muted">{areAligned ? (["Source", "Target"][n] ?? "Reference") : "File"}</span>
                  <bdi>{file.name}</bdi>
                  {isUploading && <progress aria-label={`Upload of ${file.name}`} value={shares[n] ?? 0} />}
                  <span className="muted">
                    {isUploading ? percent(shares[n] ?? 0) : bytes(file instanceof File ? file.size : file.bytes)}
                  </span>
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
              choices={choices}
              onChange={(change) => setTyped({ ...typed, ...change })}
              error={adding.error}
              nameTaken={clash && !adding.isPending}
              startsOpen={earlier !== undefined}
            />
          </>
        )}
      </fieldset>
      {files.length > 0 && (
        <div className="row">
          <button className="primary" disabled={adding.isPending}>
            {hasNewFiles ? "Upload and import" : "Import"}
          </button>
          {isUploading && (
            <button type="button" onClick={stopper.stop}>
              Stop
            </button>
          )}
          {areAligned && !adding.isPending && (
            <button type="button" onClick={swap}>
              <ArrowUpDown />
              Swap source and target
            </button>
          )}
        </div>
      )}
    </form>
  );
}
