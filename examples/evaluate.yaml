# Each tuned model against its base.
kind: evaluate
models: [captions, chat, chat-and-captions]
data: {test: tatoeba-test}
