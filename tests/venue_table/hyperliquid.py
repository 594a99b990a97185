"""Hyperliquid."""

import functools

from .row import Load, Row, hex_of, reply

SWAP, SPOT = "ETH/USDC:USDC", "ETH/USDC"
UNKNOWN_SIGNER = {"privateKey": "0x" + "dead" * 16}


def private_key(name: str) -> str:
    return "0x" + hex_of(name, 64)


@functools.cache
def address(name: str) -> str:
    import ccxt

    return str(ccxt.hyperliquid().eth_get_address_from_private_key(private_key(name))).lower()


# The types of read and of action that ccxt sends.
READS = """
    activeAssetData allBorrowLendReserveStates approvedBuilders borrowLendReserveState borrowLendUserState
    candleSnapshot clearinghouseState delegations delegatorHistory delegatorRewards delegatorSummary
    exchangeStatus frontendOpenOrders fundingHistory historicalOrders l2Book meta metaAndAssetCtxs
    openOrders orderStatus perpDexs predictedFundings spotClearinghouseState spotMeta spotMetaAndAssetCtxs
    subAccounts userAbstraction userFees userFills userFillsByTime userFunding userNonFundingLedgerUpdates
    userTwapSliceFills vaultDetails
"""
ACTIONS = """
    agentSetAbstraction approveAgent approveBuilderFee batchModify cancel cancelByCloid cDeposit
    claimRewards createSubAccount createVault cWithdraw noop order perpDeploy reserveRequestWeight
    scheduleCancel sendAsset setReferrer spotSend subAccountSpotTransfer subAccountTransfer tokenDelegate
    trailingStop twapCancel twapOrder updateIsolatedMargin updateLeverage usdClassTransfer usdSend
    vaultTransfer withdraw3
"""
ROWS = [
    Row(
        venue="hyperliquid",
        hosts=["api.hyperliquid.xyz"],
        stream_hosts={"api.hyperliquid.xyz": ""},
        lacks={"signed_reads", "public_trades", "curl", "amendments", "stops_become_orders"},
        ccxt_id="hyperliquid",
        symbols=[SWAP, SPOT],
        credentials=lambda name: {"walletAddress": address(name), "privateKey": private_key(name)},
        account=address,
        dead_key=UNKNOWN_SIGNER,
        # The venue cannot tell a wrong key from an unknown address.
        wrong_secret=UNKNOWN_SIGNER,
        quick_options={
            "fetchMarkets": {"types": ["spot", "swap"]},
            "approvedBuilderFee": True,
            "refSet": True,
        },
        client_id=lambda name: "0x" + hex_of(name, 32),
        market_prices={"buy": 3100, "sell": 2900},
        stop_params={},
        replacement_id_param="clientOrderId",
        invalid_call_error="ExchangeError",
        signature_seconds=10,
        places=r'POST \S*/exchange .*"type": ?"(order|batchModify)"',
        places_batch=r'POST \S*/exchange .*"orders": ?\[.*\}, ?\{"a"',
        cancels=r'POST \S*/exchange .*"type": ?"cancel',
        reads=r"POST \S*/info ",
        placement={"path": "/exchange", "contains": '"tif"'},
        look_up={"path": "/info", "contains": "orderStatus"},
        balance="publicPostInfo",
        balance_params={"type": "clearinghouseState", "user": "0x" + "0" * 40},
        candle_route="POST /info?type=candleSnapshot",
        endpoint_params={
            "publicPostInfo": [{"type": name} for name in READS.split()],
            "privatePostExchange": [{"action": {"type": name}} for name in ACTIONS.split()],
        },
        timeout=(504, "<html>504 Gateway Timeout</html>"),
        breach=reply(429, "null"),
        paused=["weight"],
        invalid_key=reply(200, {"status": "err", "response": "User or API Wallet 0x0 does not exist."}),
        uncertain_codes={"candles": reply(500, "null")},
        loads=[Load({"book": "weight"}, window_seconds=60, shapes=["sliding", "fixed"])],
    )
]
