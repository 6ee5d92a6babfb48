import { useQuery } from "@tanstack/react-query";
import { answer, api, ApiError } from "../api/client";
import type { Corpus, Upload } from "../api/types";
import { Card } from "../ui/Page";
import { Loaded, Notice } from "../ui/States";
import { ImportForm } from "./ImportForm";
import { choicesOf, type Choices } from "./options";

/** The same uploads, read another way. Only a failed import gives up its name. */
export function ImportAgain({ corpus, onDone }: { corpus: Corpus; onDone?: () => void }) {
  const uploads = useQuery({
    queryKey: ["uploads", corpus.files],
    queryFn: async () => (await Promise.all(corpus.files.map(findUpload))).filter((file) => file !== null),
    gcTime: 0, // the form begins with the first answer, so that must be fresh
  });
  // A language that was detected is to be detected again. A failed import has only those that were given.
  const { report } = corpus;
  const choices: Choices = {
    name: corpus.state === "failed" ? corpus.name : `${corpus.name.slice(0, 62)}-2`,
    source_language: !report || report.source_language_origin === "given" ? corpus.source_language : "",
    target_language: !report || report.target_language_origin === "given" ? (corpus.target_language ?? "") : "",
    ...choicesOf(corpus.options),
  };
  return (
    <Card title="Import again" about="From the files that are uploaded already. You can swap, remove or add some.">
      <Loaded query={uploads}>
        {(found) => (
          <div className="stack">
            {found.length < corpus.files.length && (
              <Notice tone="warn">Some of the uploads have been deleted. Add those files again.</Notice>
            )}
            <ImportForm earlier={{ uploads: found, choices }} onDone={onDone} />
          </div>
        )}
      </Loaded>
    </Card>
  );
}

/** An upload, or null if it has been deleted. */
async function findUpload(id: string): Promise<Upload | null> {
  try {
    return await answer(api.GET("/api/v1/files/{id}", { params: { path: { id } } }));
  } catch (error) {
    if (error instanceof ApiError && error.status === 404) return null;
    throw error;
  }
}
