// The Go bot of bench/run.py. It is used as bot.py is, but has no `candles` command.
package main

import (
	"bufio"
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"sync"
	"sync/atomic"
	"time"
)

const (
	loops   = 2
	backoff = 500 * time.Millisecond
)

type call struct {
	method, path, fields string
	isSigned             bool
}

var (
	coins      = []string{"BTC", "ETH", "BNB", "SOL", "XRP", "ADA"}
	openOrders = call{"GET", "openOrders", "", true}
	order      = call{"POST", "order", "&side=BUY&type=LIMIT&timeInForce=GTC&quantity=0.01&price=1000", true}
	reads      = []call{
		{"GET", "ticker/24hr", "", false},
		{"GET", "depth", "&limit=5", false},
		{"GET", "klines", "&interval=1m&limit=5", false},
		{"GET", "aggTrades", "&limit=5", false},
		openOrders,
	}
)

func send(c call, coin string) error {
	query := "symbol=" + coin + "USDT" + c.fields
	if c.isSigned {
		query += fmt.Sprintf("&timestamp=%d", time.Now().UnixMilli())
		mac := hmac.New(sha256.New, []byte("sim-secret"))
		mac.Write([]byte(query))
		query += fmt.Sprintf("&signature=%x", mac.Sum(nil))
	}
	request, err := http.NewRequest(c.method, "https://api.binance.com/api/v3/"+c.path+"?"+query, nil)
	if err != nil {
		return err
	}
	request.Header.Set("X-Sim-Bot", os.Args[2])
	request.Header.Set("X-MBX-APIKEY", os.Args[2])
	reply, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer reply.Body.Close()
	body, err := io.ReadAll(reply.Body)
	if reply.StatusCode != http.StatusOK {
		return fmt.Errorf("%s: %s", reply.Status, body)
	}
	return err
}

func flood(seconds float64) int64 {
	var turns, failures atomic.Int64
	var running sync.WaitGroup
	began := time.Now()
	for i := 0; i < loops; i++ {
		running.Add(1)
		go func() {
			defer running.Done()
			for time.Since(began).Seconds() < seconds {
				turn := int(turns.Add(1) - 1)
				if send(reads[turn%len(reads)], coins[turn%len(coins)]) != nil {
					failures.Add(1)
					time.Sleep(backoff)
				}
			}
		}()
	}
	running.Wait()
	return failures.Load()
}

func main() {
	if interfaces, _ := net.Interfaces(); len(interfaces) != 1 {
		log.Fatal("this bot must run in a network that has only loopback")
	}
	fmt.Println("ready")
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		var seconds float64
		if _, err := fmt.Sscanf(lines.Text(), "flood %f", &seconds); err == nil {
			fmt.Println(flood(seconds))
			continue
		}
		began := time.Now()
		if err := send(map[string]call{"read": openOrders, "order": order}[lines.Text()], "ETH"); err != nil {
			log.Fatal(err)
		}
		fmt.Println(time.Since(began).Seconds() * 1000)
	}
}
