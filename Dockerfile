FROM node:22-bookworm-slim AS dashboard
WORKDIR /source/frontend
COPY frontend/package.json frontend/package-lock.json frontend/.npmrc ./
RUN npm ci --omit=dev
COPY frontend ./
RUN npm run build

FROM python:3.11-slim-bookworm AS build
ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1 PATH=/opt/tolmach/bin:$PATH
WORKDIR /source
COPY constraints.txt ./
# torch is most of the image and changes least, so it is cached apart from the rest.
RUN python -m venv /opt/tolmach && pip install --constraint constraints.txt torch
COPY pyproject.toml README.md ./
COPY api api
COPY cli cli
COPY migrations migrations
COPY ml ml
COPY scheduler scheduler
COPY sdk sdk
COPY store store
COPY workers workers
COPY --from=dashboard /source/api/static api/static
RUN pip install --constraint constraints.txt '.[gpu,ja,ko,pretrained,wandb]'

FROM python:3.11-slim-bookworm
# A new volume takes its owner from the folder that it is mounted on.
RUN useradd --uid 10001 --create-home tolmach && install -d -o tolmach -g tolmach /data /secrets
COPY --from=build /opt/tolmach /opt/tolmach
COPY docker/make-secrets.sh /usr/local/bin/make-secrets.sh
ENV PATH=/opt/tolmach/bin:$PATH TOLMACH_HOME=/data PYTHONUNBUFFERED=1
USER 10001
WORKDIR /home/tolmach
EXPOSE 8000
CMD ["tolmach", "up", "--host", "0.0.0.0"]
