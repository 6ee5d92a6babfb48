# A ready model from the Hugging Face hub.
kind: import
name: t5
repository: google-t5/t5-small
source_language: en
target_language: de
