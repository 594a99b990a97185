#!/bin/sh
# A bot on curl, and one on Go's HTTP client. It is used as clients.py is.

query='symbol=ETH%55SDT&side=BUY'

post() { curl -fsS -o /dev/null -H 'X-MBX-APIKEY: key' -d "$body" "$@" "$url"; }

for argument; do
    client=${argument%@*} host=api.binance.com
    case $argument in *@*) host=${argument#*@} ;; esac
    url="https://$host/api/v3/order?$query"
    body="type=MARKET&quantity=0.01&newClientOrderId=-$client-&recvWindow=60000&timestamp=$(date +%s)000"
    body="$body&signature=$(printf %s "$query$body" | openssl dgst -sha256 -hmac sim-secret -r | cut -c -64)"
    if error=$(
        exec 2>&1
        case $client in
        curl) post ;;
        curl_pinned) post --cacert "$BOT_CA" ;;
        curl_public_key) post --pinnedpubkey "sha256//$BOT_PUBLIC_KEY" ;;
        go) "$BOT_GO" "$url" "$body" ;;
        *) false ;;
        esac
    ); then
        echo "$argument ok"
    else
        echo "$argument" $error
    fi
done
