/** Enlarged without smoothing, so that every pixel shows. */
export function Picture({ src, label, caption }: { src: string; label: string; caption?: string }) {
  return (
    <figure className="picture">
      <img src={src} alt={label} />
      {caption && (
        <figcaption className="hint">
          <bdi>{caption}</bdi>
        </figcaption>
      )}
    </figure>
  );
}
