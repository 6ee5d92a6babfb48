import { useMutation, useQuery } from "@tanstack/react-query";
import { ArrowUpDown } from "lucide-react";
import { useState } from "react";
import { useNavigate } from "react-router";
import { refresh } from "../api/cache";
import { api, ApiError, unwrap } from "../api/client";
import type { Corpus, Upload } from "../api/types";
import { DropZone } from "../ui/Controls";
import { Card } from "../ui/Page";
import { Loaded, Notice } from "../ui/States";
import { ChosenFiles, useUploads, type ChosenFile } from "./ChosenFiles";
import { ImportFields } from "./ImportFields";
import { holdsBothLanguages, suggestName, toCorpusRequest, toFormValues, type ImportFormValues } from "./importOptions";

interface ImportFormProps {
  /** The uploads and the field values of an earlier import, to begin with. */
  earlier?: { uploads: Upload[]; values: ImportFormValues };
  /** The names in use, so that nobody learns of a clash only after a long upload. */
  takenNames?: string[];
  onDone?: () => void;
}

/** The form that uploads files and imports them as a corpus, and then opens that corpus's page. */
export function ImportForm({ earlier, takenNames = [], onDone }: ImportFormProps) {
  const navigate = useNavigate();
  const [files, setFiles] = useState<ChosenFile[]>(earlier?.uploads ?? []);
  const [typed, setTyped] = useState<Partial<ImportFormValues>>(earlier?.values ?? {});
  const uploads = useUploads();

  const names = files.map((file) => file.name);
  const values: ImportFormValues = {
    name: suggestName(names),
    source_language: "",
    target_language: "",
    ...toFormValues({}),
    ...typed,
  };
  const isNameTaken = takenNames.includes(values.name);
  const areAligned = files.length > 1 && (values.format === "text" || !names.some(holdsBothLanguages));

  const importMutation = useMutation({
    async mutationFn() {
      const { ids, signal } = await uploads.send(files);
      const { name } = await unwrap(api.POST("/api/v1/corpora", { body: toCorpusRequest(values, ids) }));
      onDone?.();
      if (!signal.aborted) await navigate(`/corpora/${name}`);
      await refresh("corpora");
    },
  });
  const hasNewFiles = files.some((file) => file instanceof File);
  const isUploading = importMutation.isPending && hasNewFiles;

  /** Swaps the first two files. A language that was typed stays with its file. */
  function swap() {
    setFiles([files[1]!, files[0]!, ...files.slice(2)]);
    setTyped({ ...typed, source_language: values.target_language, target_language: values.source_language });
  }
  return (
    <form
      className="stack"
      onSubmit={(event) => {
        event.preventDefault();
        if (!isNameTaken) importMutation.mutate();
      }}
    >
      <fieldset className="stack" disabled={importMutation.isPending}>
        <DropZone
          hint="Any number of TMX, XLIFF, PO, XLSX, CSV, TSV or JSON Lines files, a WMT test set, or a text file for each language. They may be compressed."
          onFiles={(added) => !importMutation.isPending && setFiles([...files, ...added])}
        />
        {files.length > 0 && (
          <>
            <ChosenFiles
              files={files}
              areAligned={areAligned}
              shares={isUploading ? uploads.shares : undefined}
              onChange={setFiles}
            />
            <ImportFields
              values={values}
              onChange={(change) => setTyped({ ...typed, ...change })}
              error={importMutation.error}
              nameTaken={isNameTaken && !importMutation.isPending}
              startsOpen={earlier !== undefined}
            />
          </>
        )}
      </fieldset>
      {files.length > 0 && (
        <div className="row">
          <button className="primary" disabled={importMutation.isPending}>
            {hasNewFiles ? "Upload and import" : "Import"}
          </button>
          {isUploading && (
            <button type="button" onClick={uploads.stop}>
              Stop
            </button>
          )}
          {areAligned && !importMutation.isPending && (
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

/** The import form, filled in with a corpus's uploads and options, so that they can be read another way. */
export function ImportAgain({ corpus, onDone }: { corpus: Corpus; onDone?: () => void }) {
  const uploads = useQuery({
    queryKey: ["uploads", corpus.files],
    queryFn: async () => (await Promise.all(corpus.files.map(findUpload))).filter((file) => file !== null),
    gcTime: 0, // the form begins with the first answer, so that must be fresh
  });
  // A language that was detected is to be detected again. A failed import has only those that were given.
  const { report } = corpus;
  const values: ImportFormValues = {
    name: corpus.state === "failed" ? corpus.name : `${corpus.name.slice(0, 62)}-2`, // only a failure frees a name
    source_language: !report || report.source_language_origin === "given" ? corpus.source_language : "",
    target_language: !report || report.target_language_origin === "given" ? (corpus.target_language ?? "") : "",
    ...toFormValues(corpus.options),
  };
  return (
    <Card title="Import again" about="The files are uploaded already. You can swap them, remove some or add others.">
      <Loaded query={uploads}>
        {(remaining) => (
          <div className="stack">
            {remaining.length < corpus.files.length && (
              <Notice tone="warn">Some of the uploads have been deleted. Add those files again.</Notice>
            )}
            <ImportForm earlier={{ uploads: remaining, values: values }} onDone={onDone} />
          </div>
        )}
      </Loaded>
    </Card>
  );
}

/** Fetches the record of an upload. Returns null if it has been deleted. */
async function findUpload(id: string): Promise<Upload | null> {
  try {
    return await unwrap(api.GET("/api/v1/files/{id}", { params: { path: { id } } }));
  } catch (error) {
    if (error instanceof ApiError && error.status === 404) return null;
    throw error;
  }
}
