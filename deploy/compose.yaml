# The gateway beside a freqtrade bot. For more bots, repeat `freqtrade` with another name and folder.
# docs/guides/docker.md has the steps. A relative FREQTRADE_USER_DATA starts from this file's folder.

x-token: &token ${TIDEGATE_TOKEN:?set TIDEGATE_TOKEN to 16 or more characters}

services:
  tidegate:
    build: { context: .., dockerfile: deploy/Dockerfile, target: gateway }
    restart: unless-stopped
    stop_grace_period: 40s
    environment:
      TIDEGATE_TOKEN: *token
    ports:
      - 127.0.0.1:8418:8418
    volumes:
      - state:/state

  freqtrade:
    build: { context: .., dockerfile: deploy/Dockerfile, target: freqtrade }
    restart: unless-stopped
    # The gateway's image gives the new volume its owner. Once started, the bot also runs without the gateway.
    depends_on:
      - tidegate
    environment:
      TIDEGATE_BOT: freqtrade
      TIDEGATE_GATEWAY: http://tidegate:8418
      TIDEGATE_STORE: sqlite:/state
      TIDEGATE_TOKEN: *token
    volumes:
      - state:/state
      - ${FREQTRADE_USER_DATA:-./user_data}:/freqtrade/user_data
    command: trade --config user_data/config.json --strategy ${FREQTRADE_STRATEGY:-SampleStrategy}

volumes:
  state:
