"""KuCoin gives one code to a spent quota and to an overload, and only its headers tell them apart."""

import pytest

import tidegate

REFUSAL = '{"code":"429000","msg":"Too Many Requests"}'
SPENT = {"gw-ratelimit-limit": "2000", "gw-ratelimit-remaining": "0", "gw-ratelimit-reset": "29000"}


def test_only_a_refusal_with_usage_headers_pauses_its_pool_and_no_other():
    limiter = tidegate.Limiter("kucoin", "memory")

    def call(path):
        return limiter.try_acquire("GET", path, api_key="key")

    assert call("/api/v1/accounts").finish(429, {}, REFUSAL).verdict == "transient"
    assert call("/api/v1/accounts").finish(429, SPENT, REFUSAL).verdict == "rate_limited"
    with pytest.raises(tidegate.Error):
        call("/api/v1/accounts")
    assert call("/api/v1/hf/orders/active").finish(200, {}, '{"code":"200000"}').verdict == "ok"
