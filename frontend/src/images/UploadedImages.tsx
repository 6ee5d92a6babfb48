import { useMutation, useQuery } from "@tanstack/react-query";
import { useState } from "react";
import { api, unwrap } from "../api/client";
import { Dropdown, DropZone } from "../ui/Controls";
import { formatFixed } from "../ui/format";
import { Card } from "../ui/Page";
import { ErrorNotice, Loaded } from "../ui/States";
import { drawWeights, Picture, pngUrl, readAsDataUrl, type GivenImage, type ImageModel } from "./pictures";

interface ImageRequest {
  model: string;
  images: GivenImage[];
  fit: boolean;
}

const ORDINALS = ["First", "Second"];
const MAX_STEPS = 5;
const MAX_PIXELS = 2 ** 19; // in the answer to one request

/** Takes up to two images from the user, and shows all that the model can do with them. */
export function UploadedImages({ imageModel }: { imageModel: ImageModel }) {
  const [images, setImages] = useState<GivenImage[]>([]);
  const addMutation = useMutation({
    async mutationFn(files: File[]) {
      const added = await Promise.all(files.slice(-2).map(readAsDataUrl));
      setImages([...images, ...added.map((image) => ({ image, label: imageModel.labels[0] }))].slice(-2));
    },
  });
  const body: ImageRequest = { model: `${imageModel.model}@${imageModel.checkpoint}`, images, fit: true };
  const canRun = (operation: string, numImagesNeeded: number) =>
    imageModel.operations.includes(operation) && images.length >= numImagesNeeded;
  const scores = useQuery({
    queryKey: ["image scores", body],
    queryFn: ({ signal }) => unwrap(api.POST("/api/v1/images/score", { body, signal })),
    enabled: canRun("score", 1),
  });
  return (
    <>
      <Card title="Your images" about="Each image is scaled and cropped to the model's size.">
        <div className="stack">
          <DropZone hint="One or two PNG or JPEG files." onFiles={addMutation.mutate} />
          <ErrorNotice error={addMutation.error ?? scores.error} />
          <div className="pictures large">
            {images.map((uploaded, n) => (
              <div key={n} className="stack">
                <Picture
                  src={uploaded.image}
                  label={`${ORDINALS[n]} image`}
                  caption={`${formatFixed(scores.data?.bits_per_dim[n], 2)} bits per dimension`}
                />
                {uploaded.label && (
                  <Dropdown
                    aria-label={`Label of image ${n + 1}`}
                    options={imageModel.labels.map((label) => ({ value: label, label }))}
                    value={uploaded.label}
                    onChange={(label) => setImages(images.with(n, { ...uploaded, label }))}
                  />
                )}
              </div>
            ))}
          </div>
        </div>
      </Card>
      {scores.data && (
        <div className="halves">
          {canRun("encode", 1) && <RoundTrip body={body} />}
          {canRun("switch", 2) && <SwitchedCodes body={body} />}
          {canRun("interpolate", 2) && (
            <Interpolation body={body} pixels={imageModel.shape.width * imageModel.shape.height} />
          )}
          {canRun("attention", 1) && <CouplingAttention body={{ ...body, images: images.slice(0, 1) }} />}
        </div>
      )}
    </>
  );
}

/** The images after encoding and decoding, with and without their local codes. */
function RoundTrip({ body }: { body: ImageRequest }) {
  const query = useQuery({
    queryKey: ["image codes", body],
    async queryFn({ signal }) {
      const { codes } = await unwrap(api.POST("/api/v1/images/encode", { body, signal }));
      const withoutLocalCodes = codes.map((code) => ({
        ...code,
        local_code: code.local_code.map((rows) => rows.map((row) => row.map(() => 0))),
      }));
      return unwrap(
        api.POST("/api/v1/images/decode", {
          body: { model: body.model, codes: [...codes, ...withoutLocalCodes] },
          signal,
        }),
      );
    },
  });
  const numImages = body.images.length;
  return (
    <Card title="Encoded and decoded">
      <Loaded query={query}>
        {({ images }) => (
          <div className="pictures">
            {images.map((png, n) => {
              const caption = `${ORDINALS[n % numImages]}, ${n < numImages ? "from both codes" : "without its local code"}`;
              return <Picture key={n} src={pngUrl(png)} label={caption} caption={caption} />;
            })}
          </div>
        )}
      </Loaded>
    </Card>
  );
}

/** Two images with their global codes exchanged. */
function SwitchedCodes({ body }: { body: ImageRequest }) {
  const query = useQuery({
    queryKey: ["image switch", body],
    queryFn: ({ signal }) => unwrap(api.POST("/api/v1/images/switch", { body, signal })),
  });
  return (
    <Card title="Switched" about="Each image has the other's global code.">
      <Loaded query={query}>
        {({ images }) => (
          <div className="pictures">
            {images.map((png, n) => (
              <Picture key={n} src={pngUrl(png)} label={`${ORDINALS[n]} image, switched`} caption={ORDINALS[n]} />
            ))}
          </div>
        )}
      </Loaded>
    </Card>
  );
}

/** A grid of the images between two given ones. `pixels` is the size of one image. */
function Interpolation({ body, pixels }: { body: ImageRequest; pixels: number }) {
  const steps = Math.min(MAX_STEPS, Math.floor(Math.sqrt(MAX_PIXELS / pixels)));
  const query = useQuery({
    queryKey: ["image interpolation", body],
    queryFn: ({ signal }) => unwrap(api.POST("/api/v1/images/interpolate", { body: { ...body, steps }, signal })),
  });
  return (
    <Card title="From one to the other" about="The global code changes downwards, and the local one to the right.">
      <Loaded query={query}>
        {({ rows }) => (
          <div className="pictures" style={{ gridTemplateColumns: `repeat(${steps}, 1fr)` }}>
            {rows.flatMap((row, y) =>
              row.map((png, x) => (
                <Picture key={`${y} ${x}`} src={pngUrl(png)} label={`Row ${y + 1}, column ${x + 1}`} />
              )),
            )}
          </div>
        )}
      </Loaded>
    </Card>
  );
}

function CouplingAttention({ body }: { body: ImageRequest }) {
  const query = useQuery({
    queryKey: ["image attention", body],
    async queryFn({ signal }) {
      const { maps } = await unwrap(api.POST("/api/v1/images/attention", { body, signal }));
      return maps.map(drawWeights);
    },
  });
  return (
    <Card title="Attention" about="Each map shows where one coupling lets the global code act on the first image.">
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
