# docker compose -f docker-compose.yml -f docker-compose.gpu.yml up
services:
  worker:
    shm_size: 8gb  # NCCL passes data through shared memory, and Docker's 64 MB are too few
    ulimits:
      memlock: -1
    deploy: &gpus
      resources:
        reservations:
          devices:
            - driver: nvidia
              count: all
              capabilities: [gpu]
  api:
    deploy: *gpus  # it uses one only if TOLMACH_SERVING_GPU names it
