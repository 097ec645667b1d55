// An HTTP service that appends each order to a file. For /synced, it also syncs the file.
package main

import (
	"io"
	"log"
	"net/http"
	"os"
)

func recordOrder(journal *os.File, mustSync bool) error {
	if _, err := journal.WriteString("order\n"); err != nil || !mustSync {
		return err
	}
	return journal.Sync()
}

func main() {
	if len(os.Args) != 3 {
		log.Fatal("usage: orders ADDRESS FILE")
	}
	journal, err := os.OpenFile(os.Args[2], os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		log.Fatal(err)
	}
	http.HandleFunc("/", func(reply http.ResponseWriter, request *http.Request) {
		if err := recordOrder(journal, request.URL.Path == "/synced"); err != nil {
			log.Fatal(err)
		}
		io.WriteString(reply, "END\r\n")
	})
	log.Fatal(http.ListenAndServe(os.Args[1], nil))
}
