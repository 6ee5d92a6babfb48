import { useMutation, useQuery } from "@tanstack/react-query";
import { ArrowUpDown } from "lucide-react";
import { useState } from "react";
import { useNavigate } from "react-router";
import { refresh } from "../api/cache";
import { api, unwrap } from "../api/client";
import { corporaQuery } from "../api/queries";
import type { Corpus, Memory } from "../api/types";
import { ChosenFiles, useUploads, type ChosenFile } from "../corpora/ChosenFiles";
import { isAboutOptions, ReadingFields } from "../corpora/ImportFields";
import {
  FORMAT_LABELS,
  holdsBothLanguages,
  suggestName,
  toFormValues,
  toReadingOptions,
  type ImportFormValues,
} from "../corpora/importOptions";
import { describeLanguages } from "../models/model";
import { Collapsible, DropZone, TextField } from "../ui/Controls";
import { DropdownList } from "../ui/DropdownList";
import { formatCount } from "../ui/format";
import { ErrorNotice, Notice } from "../ui/States";
import { isSameLanguage, memoryPage } from "./memory";

const TEXT_FORMATS = Object.fromEntries(Object.entries(FORMAT_LABELS).filter(([format]) => format !== "images"));

/** Whether a corpus has pairs, and has them in this memory's languages, in either direction. */
function canFill(corpus: Corpus, memory?: Memory): boolean {
  const { state, source_language: source, target_language: target } = corpus;
  if (state !== "ready" || !source || !target) return false;
  if (!memory) return true;
  const matches = (from: string, to: string) =>
    isSameLanguage(from, memory.source_language) && isSameLanguage(to, memory.target_language);
  return matches(source, target) || matches(target, source);
}

interface MemoryFormProps {
  /** The memory to fill. Without one, the form creates a memory, and then opens its page. */
  memory?: Memory;
  /** The names in use, so that nobody learns of a clash only after a long upload. */
  takenNames?: string[];
}

/** The form that fills a new or an existing memory from corpora and files. */
export function MemoryForm({ memory, takenNames = [] }: MemoryFormProps) {
  const navigate = useNavigate();
  const [corpora, setCorpora] = useState<string[]>([]);
  const [files, setFiles] = useState<ChosenFile[]>([]);
  const [typed, setTyped] = useState<Partial<ImportFormValues>>({});
  const uploads = useUploads();
  const offered = useQuery(corporaQuery).data?.filter((corpus) => canFill(corpus, memory)) ?? [];

  const fileNames = files.map((file) => file.name);
  const firstCorpus = offered.find(({ name }) => name === corpora[0]);
  const values: ImportFormValues = {
    name: firstCorpus?.name ?? suggestName(fileNames),
    source_language: firstCorpus?.source_language ?? "",
    target_language: firstCorpus?.target_language ?? "",
    ...toFormValues({}),
    ...typed,
  };
  const change = (changed: Partial<ImportFormValues>) => setTyped({ ...typed, ...changed });
  const areAligned = files.length > 1 && (values.format === "text" || !fileNames.some(holdsBothLanguages));

  const mutation = useMutation({
    async mutationFn() {
      const { ids, signal } = await uploads.send(files);
      const sources = { corpora, files: ids, options: ids.length ? toReadingOptions(values) : null };
      if (memory) {
        const path = { name: memory.name };
        await unwrap(api.POST("/api/v1/memories/{name}/imports", { params: { path }, body: sources }));
        setCorpora([]);
        setFiles([]);
        setTyped({});
      } else {
        const languages = {
          source_language: values.source_language.trim(),
          target_language: values.target_language.trim(),
        };
        const body = { name: values.name.trim(), ...languages, ...sources };
        const { name } = await unwrap(api.POST("/api/v1/memories", { body }));
        if (!signal.aborted) await navigate(memoryPage(name));
      }
      await refresh("memories");
    },
  });
  const isUploading = mutation.isPending && files.length > 0;
  const isNameTaken = takenNames.includes(values.name.trim()) && !mutation.isPending;
  const hasNothingToDo = memory !== undefined && !corpora.length && !files.length;

  const textField = (key: keyof ImportFormValues, label: string, hint?: string) => (
    <TextField {...{ label, hint }} required value={values[key]} onChange={(text) => change({ [key]: text })} />
  );
  return (
    <form
      className="stack"
      onSubmit={(event) => {
        event.preventDefault();
        mutation.mutate();
      }}
    >
      <fieldset className="stack" disabled={mutation.isPending}>
        <div className="fields">
          {!memory && (
            <>
              {textField("name", "Name", "Use letters, digits, dots and dashes.")}
              {textField("source_language", "Source language", "A tag such as `de` or `pt-BR`.")}
              {textField("target_language", "Target language")}
            </>
          )}
          {(offered.length > 0 || corpora.length > 0) && (
            <DropdownList
              label="Corpus"
              hint="Of two translations of a source, the later one wins."
              options={offered.map((corpus) => ({
                value: corpus.name,
                label: `${corpus.name} (${describeLanguages(corpus)}, ${formatCount(corpus.size ?? 0)})`,
              }))}
              value={corpora}
              onChange={setCorpora}
            />
          )}
        </div>
        <DropZone
          hint="Any number of TMX, XLIFF, PO, XLSX, CSV, TSV or JSON Lines files, or a text file for each language. They may be compressed."
          onFiles={(added) => !mutation.isPending && setFiles([...files, ...added])}
        />
        {files.length > 0 && (
          <>
            <ChosenFiles
              files={files}
              areAligned={areAligned}
              shares={isUploading ? uploads.shares : undefined}
              onChange={setFiles}
            />
            <Collapsible summary="Import options" hasErrors={isAboutOptions(mutation.error)}>
              <div className="fields">
                <ReadingFields values={values} onChange={change} error={mutation.error} formats={TEXT_FORMATS} />
              </div>
            </Collapsible>
          </>
        )}
      </fieldset>
      {isNameTaken && <Notice tone="bad">A memory has this name already. Choose another, or fill that one.</Notice>}
      <ErrorNotice error={mutation.error} />
      <div className="row">
        <button className="primary" disabled={mutation.isPending || isNameTaken || hasNothingToDo}>
          {memory ? "Fill memory" : "Add memory"}
        </button>
        {isUploading && (
          <button type="button" onClick={uploads.stop}>
            Stop
          </button>
        )}
        {areAligned && !mutation.isPending && (
          <button type="button" onClick={() => setFiles([files[1]!, files[0]!, ...files.slice(2)])}>
            <ArrowUpDown />
            Swap source and target
          </button>
        )}
      </div>
    </form>
  );
}
