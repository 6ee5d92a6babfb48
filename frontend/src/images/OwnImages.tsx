import { useMutation, useQuery } from "@tanstack/react-query";
import { useState } from "react";
import { answer, api } from "../api/client";
import { Options } from "../ui/Controls";
import { DropZone } from "../ui/DropZone";
import { fixed } from "../ui/format";
import { Card } from "../ui/Page";
import { Failure, Loaded } from "../ui/States";
import type { GivenImage, ImageModel } from "./facts";
import { dataUrl, fromBase64, pictureOf } from "./files";
import { Picture } from "./Picture";

interface Request {
  model: string;
  images: GivenImage[];
  fit: boolean;
}

const NAMES = ["First", "Second"];
const MOST_STEPS = 5;
const MAX_PIXELS = 2 ** 19; // of one request

/** The last two that the user has given, and all that the model can do with them. */
export function OwnImages({ known }: { known: ImageModel }) {
  const [images, setImages] = useState<GivenImage[]>([]);
  const adding = useMutation({
    async mutationFn(files: File[]) {
      const added = await Promise.all(files.slice(-2).map(dataUrl));
      setImages([...images, ...added.map((image) => ({ image, label: known.labels[0] }))].slice(-2));
    },
  });
  const body: Request = { model: `${known.model}@${known.checkpoint}`, images, fit: true };
  const has = (operation: string, needed: number) => known.operations.includes(operation) && images.length >= needed;
  const scores = useQuery({
    queryKey: ["image scores", body],
    queryFn: ({ signal }) => answer(api.POST("/api/v1/images/score", { body, signal })),
    enabled: has("score", 1),
  });
  return (
    <>
      <Card title="Your images" about="Each is scaled and cut to the model's size.">
        <div className="stack">
          <DropZone hint="One or two PNG or JPEG files." onFiles={adding.mutate} />
          <Failure error={adding.error ?? scores.error} />
          <div className="pictures large">
            {images.map((own, n) => (
              <div key={n} className="stack">
                <Picture
                  src={own.image}
                  label={`${NAMES[n]} image`}
                  caption={`${fixed(scores.data?.bits_per_dim[n], 2)} bits per dimension`}
                />
                {own.label && (
                  <Options
                    aria-label={`Label of image ${n + 1}`}
                    options={known.labels.map((label) => ({ value: label, label }))}
                    value={own.label}
                    onChange={(label) => setImages(images.with(n, { ...own, label }))}
                  />
                )}
              </div>
            ))}
          </div>
        </div>
      </Card>
      {scores.data && (
        <div className="halves">
          {has("encode", 1) && <RoundTrip body={body} />}
          {has("switch", 2) && <Switch body={body} />}
          {has("interpolate", 2) && <Interpolation body={body} pixels={known.shape.width * known.shape.height} />}
          {has("attention", 1) && <Attention body={{ ...body, images: images.slice(0, 1) }} />}
        </div>
      )}
    </>
  );
}

function RoundTrip({ body }: { body: Request }) {
  const query = useQuery({
    queryKey: ["image codes", body],
    async queryFn({ signal }) {
      const { codes } = await answer(api.POST("/api/v1/images/encode", { body, signal }));
      const smooth = codes.map((own) => ({
        ...own,
        local_code: own.local_code.map((rows) => rows.map((row) => row.map(() => 0))),
      }));
      return answer(
        api.POST("/api/v1/images/decode", { body: { model: body.model, codes: [...codes, ...smooth] }, signal }),
      );
    },
  });
  const given = body.images.length;
  return (
    <Card title="Encoded and decoded">
      <Loaded query={query}>
        {({ images }) => (
          <div className="pictures">
            {images.map((png, n) => {
              const caption = `${NAMES[n % given]}, ${n < given ? "from both codes" : "without its local code"}`;
              return <Picture key={n} src={fromBase64(png)} label={caption} caption={caption} />;
            })}
          </div>
        )}
      </Loaded>
    </Card>
  );
}

function Switch({ body }: { body: Request }) {
  const query = useQuery({
    queryKey: ["image switch", body],
    queryFn: ({ signal }) => answer(api.POST("/api/v1/images/switch", { body, signal })),
  });
  return (
    <Card title="Switched" about="Each has the other's global code.">
      <Loaded query={query}>
        {({ images }) => (
          <div className="pictures">
            {images.map((png, n) => (
              <Picture key={n} src={fromBase64(png)} label={`${NAMES[n]} image, switched`} caption={NAMES[n]} />
            ))}
          </div>
        )}
      </Loaded>
    </Card>
  );
}

function Interpolation({ body, pixels }: { body: Request; pixels: number }) {
  const steps = Math.min(MOST_STEPS, Math.floor(Math.sqrt(MAX_PIXELS / pixels)));
  const query = useQuery({
    queryKey: ["image interpolation", body],
    queryFn: ({ signal }) => answer(api.POST("/api/v1/images/interpolate", { body: { ...body, steps }, signal })),
  });
  return (
    <Card title="From one to the other" about="The global code changes downwards, and the local one to the right.">
      <Loaded query={query}>
        {({ rows }) => (
          <div className="pictures" style={{ gridTemplateColumns: `repeat(${steps}, 1fr)` }}>
            {rows.flatMap((row, y) =>
              row.map((png, x) => (
                <Picture key={`${y} ${x}`} src={fromBase64(png)} label={`Row ${y + 1}, column ${x + 1}`} />
              )),
            )}
          </div>
        )}
      </Loaded>
    </Card>
  );
}

function Attention({ body }: { body: Request }) {
  const query = useQuery({
    queryKey: ["image attention", body],
    queryFn: async ({ signal }) =>
      (await answer(api.POST("/api/v1/images/attention", { body, signal }))).maps.map(pictureOf),
  });
  return (
    <Card title="Attention" about="Where each coupling lets the global code act on the first image.">
      <Loaded query={query}>
        {(maps) => (
          <div className="pictures five">
            {maps.map((src, n) => (
              <Picture key={n} src={src} label={`Map of coupling ${n + 1}`} />
            ))}
          </div>
        )}
      </Loaded>
    </Card>
  );
}
