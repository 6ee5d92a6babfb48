import { Upload } from "lucide-react";
import { useState } from "react";

export function DropZone({ hint, onFiles }: { hint: string; onFiles: (files: File[]) => void }) {
  const [over, setOver] = useState(false);
  return (
    <label
      className={over ? "drop over" : "drop"}
      onDragOver={(event) => {
        event.preventDefault();
        setOver(true);
      }}
      onDragLeave={() => setOver(false)}
      onDrop={(event) => {
        event.preventDefault();
        setOver(false);
        onFiles([...event.dataTransfer.files]);
      }}
    >
      <input
        type="file"
        multiple
        className="unseen"
        onChange={({ target }) => {
          onFiles([...(target.files ?? [])]);
          target.value = ""; // so that a file that was removed can be chosen again
        }}
      />
      <Upload />
      <strong>Drop files here, or choose them</strong>
      <span className="hint">{hint}</span>
    </label>
  );
}
