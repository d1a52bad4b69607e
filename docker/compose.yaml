# The demo: docker compose -f docker/compose.yaml up --build. Then open out/report.html.
services:
  demo:
    build:
      context: ..
      dockerfile: docker/Dockerfile
    command: pitchsense demo --out /out
    shm_size: 1gb  # Each node takes 32 MB for images.
    volumes:
      - ../out:/out
