/** The files of an import form, and their way to the service. */

import { X } from "lucide-react";
import { useState } from "react";
import type { Upload } from "../api/types";
import { uploadFile, useUploadAborter } from "../api/upload";
import { formatBytes, formatPercent } from "../ui/format";

/** A file on the user's computer, or one that the service has already. */
export type ChosenFile = File | Upload;

/** Uploads files in turn. `shares` says how much of each has been sent, and `stop` aborts the upload. */
export function useUploads() {
  const [shares, setShares] = useState<number[]>([]);
  const aborter = useUploadAborter();
  /** Returns the uploads' ids, and a signal that is aborted once the user has stopped or has left the page. */
  async function send(files: ChosenFile[]) {
    const signal = aborter.start();
    const ids: string[] = [];
    for (const file of files) {
      const onProgress = (share: number) => setShares([...ids.map(() => 1), share]);
      const uploaded = file instanceof File ? await uploadFile(file, onProgress, signal) : file;
      ids.push(uploaded.id);
    }
    return { ids, signal };
  }
  return { shares, send, stop: aborter.stop };
}

interface ChosenFilesProps {
  files: ChosenFile[];
  /** Whether each file holds one language, so that their order matters. */
  areAligned: boolean;
  /** How much of each has been sent, while they are being uploaded. */
  shares?: number[];
  onChange: (files: ChosenFile[]) => void;
}

/** The list of the chosen files, each with its size or its progress, and the button that removes it. */
export function ChosenFiles({ files, areAligned, shares, onChange }: ChosenFilesProps) {
  return (
    <ul className="files">
      {files.map((file, n) => (
        <li key={n}>
          <span className="muted">{areAligned ? (["Source", "Target"][n] ?? "Reference") : "File"}</span>
          <bdi>{file.name}</bdi>
          {shares && <progress aria-label={`Upload of ${file.name}`} value={shares[n] ?? 0} />}
          <span className="muted">
            {shares ? formatPercent(shares[n] ?? 0) : formatBytes(file instanceof File ? file.size : file.bytes)}
          </span>
          <button
            type="button"
            className="icon"
            aria-label={`Remove ${file.name}`}
            onClick={() => onChange(files.toSpliced(n, 1))}
          >
            <X />
          </button>
        </li>
      ))}
    </ul>
  );
}
