import { useEffect, useRef } from "react";
import { address, ApiError } from "./client";
import { begin, settle } from "./idempotency";
import type { Upload } from "./types";

/** A signal for each upload. Leaving the page stops the one that is under way. */
export function useStopper() {
  const current = useRef<AbortController>(null);
  useEffect(() => () => current.current?.abort(), []);
  return { start: () => (current.current = new AbortController()).signal, stop: () => current.current?.abort() };
}

const sent = new WeakMap<File, Upload>(); // so that a corrected form need not send gigabytes again

/** By XMLHttpRequest, because fetch does not report how much it has sent. */
export function upload(file: File, onProgress: (share: number) => void, signal?: AbortSignal): Promise<Upload> {
  return new Promise((resolve, reject) => {
    const earlier = sent.get(file);
    if (earlier) return resolve(earlier);
    const request = new XMLHttpRequest();
    const url = new URL(`${address("files")}?${new URLSearchParams({ name: file.name })}`, location.origin);
    const action = begin("POST", url, new TextEncoder().encode(`${file.size} ${file.lastModified}`)); // for its bytes
    request.open("POST", url);
    request.setRequestHeader("Idempotency-Key", action.idempotencyKey);
    request.setRequestHeader("Content-Type", "application/octet-stream");
    request.responseType = "json";
    request.upload.onprogress = (event) => onProgress(event.loaded / (event.total || 1));
    request.onabort = () => reject(new Error("The upload was stopped."));
    request.onerror = () =>
      reject(
        new Error(
          `${file.name} could not be sent. Try again. If that fails too, it may be too large, a folder, or changed since you chose it.`,
        ),
      );
    request.onload = () => {
      settle(action, request.status);
      if (request.status !== 201) return reject(new ApiError(request.status, request.response));
      sent.set(file, request.response as Upload);
      resolve(request.response as Upload);
    };
    signal?.addEventListener("abort", () => request.abort());
    request.send(file);
  });
}
