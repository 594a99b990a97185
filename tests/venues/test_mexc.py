"""MEXC's two APIs share a host, but only spot documents a ban."""

import pytest

import tidegate


def test_a_spot_ban_stops_spot_calls_and_no_contract_cancel():
    limiter = tidegate.Limiter("mexc", "memory")
    assert (
        limiter.try_acquire("GET", "/api/v3/depth").finish(418, {"Retry-After": "120"}, "").verdict
        == "banned"
    )
    with pytest.raises(tidegate.Error):
        limiter.try_acquire("DELETE", "/api/v3/order", api_key="key")
    cancel = limiter.try_acquire("POST", "/api/v1/private/order/cancel_all", api_key="key")
    assert cancel.finish(200, {}, '{"success":true,"code":0}').verdict == "ok"
