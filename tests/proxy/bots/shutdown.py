"""A bot that keeps an order open, and cancels it on a new connection when it is interrupted or terminated."""

import signal
import sys

from binance import Client

STOP_SIGNALS = {signal.SIGINT, signal.SIGTERM}

signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)
order = Client("key", "sim-secret", ping=False).order_limit_buy(
    symbol="ETHUSDT", quantity="0.01", price="1000"
)
print("trading", flush=True)
signal.sigwait(STOP_SIGNALS)
Client("key", "sim-secret", ping=False).cancel_order(symbol="ETHUSDT", orderId=order["orderId"])
sys.exit(7)
