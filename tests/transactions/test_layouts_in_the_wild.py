"""One shop's made-up sales, under the headers and statuses of many systems.

Each layout has templates for its rows. Those marked with `!` must change no total.
"""
# ruff: noqa: E501

import datetime as dt
import random
from contextlib import suppress
from itertools import product

import pytest

import covey
from covey.errors import ColumnError, QuestionError, combined
from covey.options import Options
from covey.tables import open_table
from covey.transactions import find_roles

ORDERS, CUSTOMERS = 90, 30


def sales():
    rng = random.Random(0)
    for at in range(ORDERS):
        qty, price = rng.randint(1, 7), rng.randrange(500, 9000) / 100
        day, total = dt.date(2024, 1, 1) + dt.timedelta(3 * at), round(qty * price, 2)
        yield {
            "n": 1000 + at,
            "c": 100 + at % CUSTOMERS,
            "who": f"Buyer {'abcdef'[at % 6]}{'vwxyz'[at % 5]}",
            "branch": "ABCDEFGHIJKL"[at % 12],
            "d": day,
            "dmy": f"{day:%d.%m.%Y}",
            "mdy": f"{day:%m/%d/%Y}",
            "q": qty,
            "p": price,
            "t": f"{total:.2f}",
            "eu": f"{total:.2f}".replace(".", ","),
            "cents": round(total * 100),
            "half": f"{total / 2:.3f}",
            "less": f"{total - 2:.2f}",
            "more": f"{total + 3:.2f}",
            "twice": f"{2 * total:.2f}",
            "double": f"{2 * price:.2f}",
        }


TOTAL = sum(float(sale["t"]) for sale in sales())

UNASKED = {
    "a French shop": """
        transaction_id,date,customer_id,product,quantity,unit_price,total_amount,payment_method,status
        TXN_{n},{d},CUST_{c},Tapis,{q},{p},{t},Carte bancaire,Complété
        !TXN_9{n},{d},CUST_{c},Tapis,{q},{p},{t},PayPal,Annulé""",
    "WooCommerce's analytics in French": """
        Date,Commande n°,État,Client,Type de client,Produit(s),Articles vendus,Ventes nettes
        {d},#{n},Completed,{who},Guest,Cup,{q},{t}
        !{d},#9{n},Cancelled,{who},Returning,Cup,{q},{t}""",
    "a net price beside the list price": """
        line_id,date,customer,quantity,list_price,net_price,unit_cost,approved_discount
        S{n},{d},Customer-{c},{q},{double},{p},3,0.5""",
    "subscriptions": """
        transaction_id,customer_id,transaction_date,amount,payment_status
        T{n},C{c},{d},{t},Paid
        !T9{n},C{c},{d},{t},Failed
        !T8{n},C{c},{d},{t},Pending""",
    "Taobao": """
        订单编号,买家会员名,买家应付货款,买家应付邮费,总金额,买家实际支付金额,订单状态,收货人姓名,联系手机,订单创建时间,订单付款时间,宝贝总数量
        {n},tb{c},{t},3,{more},{t},交易成功,{who},1380000{c},{d} 10:00,{d} 10:05,{q}
        {n},tb{c},{t},3,{more},{t},卖家已发货，等待买家确认,{who},1380000{c},{d} 10:00,{d} 10:05,{q}
        !9{n},tb{c},{t},3,{more},{t},交易关闭,{who},1380000{c},{d} 10:00,,{q}
        !8{n},tb{c},{t},3,{more},{t},等待买家付款,{who},1380000{c},{d} 10:00,,{q}""",
    "Shopee": """
        No. Pesanan,Status Pesanan,Waktu Pesanan Dibuat,Nama Produk,Jumlah,Harga Awal,Total Harga Produk,Username (Pembeli)
        26A{n},Selesai,{d} 08:15,Kaos,{q},{double},{t},user{c}
        26A{n},Sedang Dikirim,{d} 08:15,Kaos,{q},{double},{t},user{c}
        !26B{n},Batal,{d} 08:15,Kaos,{q},{p},{t},user{c}
        !26C{n},Belum Bayar,{d} 08:15,Kaos,{q},{p},{t},user{c}""",
    "Loyverse": """
        Date,Receipt number,Receipt type,Gross sales,Discounts,Net sales,Taxes,Total collected,Cost of goods,Gross profit,Payment type,Dining option,Cashier name,Customer name,Status
        {mdy} 1:33 PM,4-{n},Sale,{more},3,{t},0,{t},2,{less},Cash,Dine in,Owner,{who},Closed
        !{mdy} 1:33 PM,5-{n},Sale,{more},3,{t},0,{t},2,{less},Card,Dine in,Owner,{who},Cancelled""",
    "eBay": """
        Sales Record Number,Order Number,Buyer Username,Buyer Name,Buyer Email,Item Title,Quantity,Sold For,Shipping And Handling,Total Price,Sale Date,Paid On Date,Transaction ID
        {n},12-{n}-7,user{c},{who},u{c}@example.com,Cup,{q},${p},$0.00,${t},{mdy},{mdy},77{n}""",
    "Magento": """
        ID,Purchase Point,Purchase Date,Bill-to Name,Ship-to Name,Grand Total (Base),Grand Total (Purchased),Status,Customer Email,Subtotal,Total Refunded
        00{n},Main,{d},{who},{who},{t},{t},complete,u{c}@example.com,{less},0
        00{n},Main,{d},{who},{who},{t},{t},processing,u{c}@example.com,{less},0
        !09{n},Main,{d},{who},{who},{t},{t},pending_payment,u{c}@example.com,{less},0""",
    "steps of delivery": """
        order_id,customer_id,order_date,total,order_status
        {n},{c},{d},{t},Pending
        {n},{c},{d},{t},Out for Delivery
        {n},{c},{d},{t},In Transit
        {n},{c},{d},{t},Awaiting Shipment
        {n},{c},{d},{t},Label Created
        {n},{c},{d},{t},Ready for pickup
        {n},{c},{d},{t},Awaiting Fulfillment
        {n},{c},{d},{t},Delivered""",
    "a Brazilian marketplace": """
        order_id,customer_id,customer_unique_id,order_status,order_purchase_timestamp,order_approved_at,price,freight_value,payment_type
        a{n},b{n},u{c},delivered,{d} 10:00:00,{d} 11:00:00,{t},8.72,credit_card
        a{n},b{n},u{c},invoiced,{d} 10:00:00,{d} 11:00:00,{t},8.72,boleto
        !c{n},d{n},u{c},canceled,{d} 10:00:00,,{t},8.72,voucher""",
    "Northwind": """
        orderID,customerID,employeeID,orderDate,requiredDate,productID,unitPrice,quantity,discount,freight
        {n},AL{c},5,{d},{d},11,{double},{q},0.5,32.38""",
    "a discount in percent": """
        Order No,Client,Order Date,Qty,Unit Price,Discount %,Tax,Shipping
        {n},K{c},{d},{q},{double},50,1.2,4""",
    "a total with tax": """
        Invoice ID,Customer ID,Date,Unit price,Quantity,Tax 5%,Total,Payment,cogs,gross income
        750-{n},{c},{d},{p},{q},2,{t},Ewallet,{less},2""",
    "German invoices": """
        Rechnungsnummer;Kundennummer;Rechnungsdatum;Nettobetrag;MwSt;Bruttobetrag;Status
        RE{n};{c};{dmy};1,00;0,19;{eu};Bezahlt
        RE{n};{c};{dmy};1,00;0,19;{eu};Überfällig
        RE{n};{c};{dmy};1,00;0,19;{eu};Offen
        !RE9{n};{c};{dmy};1,00;0,19;{eu};Entwurf""",
    "invoices, paid or not": """
        Invoice Number,Client Name,Invoice Date,Due Date,Total,Amount Paid,Balance,Status,Paid
        I{n},{who},{d},{d},{t},0,{t},Unpaid,No
        I{n},{who},{d},{d},{t},{t},0,Paid,Yes
        I{n},{who},{d},{d},{t},{half},{half},Partially Paid,No
        !J{n},{who},{d},{d},{t},0,{t},Draft,No""",
    "a ledger of invoices and payments": """
        Posting Date,Document Type,Document No.,Customer No.,Amount
        {d},Invoice,{n},C{c},{t}
        +{d},Payment,P{n},C{c},-{t}""",
    "a Spanish shop": """
        Número de pedido;Comprador;Fecha de venta;Estado;Unidades;Total (EUR)
        {n};{who};{dmy};Entregado;{q};{eu}
        {n};{who};{dmy};En camino;{q};{eu}
        !9{n};{who};{dmy};Cancelada por el comprador;{q};{eu}""",
    "a Polish shop": """
        Numer zamówienia;Kupujący;Data zamówienia;Status;Wartość zamówienia
        {n};{who};{dmy};Zrealizowane;{eu}
        !9{n};{who};{dmy};Anulowane;{eu}""",
    "a Turkish shop": """
        Sipariş Numarası;Müşteri Adı;Sipariş Tarihi;Sipariş Durumu;Adet;Toplam Tutar
        {n};{who};{dmy};Teslim Edildi;{q};{eu}
        !9{n};{who};{dmy};İptal Edildi;{q};{eu}""",
    "a Japanese shop": """
        注文番号,注文日時,注文者氏名,ステータス,個数,単価,送料,請求金額
        {n},{d},{who},発送済み,{q},{p},500,{t}
        !9{n},{d},{who},キャンセル,{q},{p},500,{t}""",
    "a Korean shop": """
        주문번호,주문일시,구매자ID,주문상태,수량,결제금액
        {n},{d},u{c},구매확정,{q},{t}
        {n},{d},u{c},배송중,{q},{t}
        !9{n},{d},u{c},취소완료,{q},{t}""",
    "a Russian shop": """
        Номер заказа;Дата заказа;Покупатель;Статус;Сумма заказа
        {n};{dmy};{who};Доставлен;{eu}
        !9{n};{dmy};{who};Отменён;{eu}""",
    "donations": """
        Donation Date,Donor Email,Donor First Name,Donor Last Name,Gift Amount,Fee,Type,Recurring
        {mdy},u{c}@example.com,A,B,{t},0.3,Pledge payment,Yes
        {mdy},u{c}@example.com,A,B,{t},0.3,Donation,No""",
    "a database in cents": """
        id,user_id,created_at,total_cents,currency,state,is_deleted
        {n},{c},{d}T10:00:00Z,{cents},EUR,paid,f
        !9{n},{c},{d}T10:00:00Z,{cents},EUR,paid,t""",
    "kinds of product and of payment": """
        Order ID,Customer ID,Order Date,Type,Card Type,Payment Type,State,Sales,Member
        {n},{c},{d},Furniture,Debit,Credit,CA,{t},Yes
        {n},{c},{d},Delivery,Credit,Debit,NY,{t},No
        {n},{c},{d},Toys,Credit,Cash,OK,{t},No
        {n},{c},{d},Books,Credit,Cash,IN,{t},No""",
    "a warehouse's table": """
        Type,Order Customer Id,Order Id,order date (DateOrders),Sales per customer,Order Item Discount,Order Item Quantity,Sales,Order Item Total,Delivery Status
        DEBIT,{c},{n},{mdy} 22:56,{t},3,{q},{more},{t},Late delivery
        CASH,{c},{n},{mdy} 22:56,{t},3,{q},{more},{t},Advance shipping
        TRANSFER,{c},{n},{mdy} 22:56,{t},3,{q},{more},{t},Shipping on time
        !CASH,{c},9{n},{mdy} 22:56,{t},3,{q},{more},{t},Shipping canceled""",
    "card payments": """
        trans_date_trans_time,cc_num,merchant,category,amt,first,last,zip,trans_num,is_fraud
        {d} 00:00:18,4000000{c},Shop,misc,{t},A,B,28654,0b24{n},0""",
    "a cancellation under an odd name": """
        Order,Customer,Date,Amount,Remark Code
        {n},K{c},{d},{t},
        !9{n},K{c},{d},{t},VOID""",
    "Stripe in two currencies": """
        id,Created date (UTC),Amount,Amount Refunded,Currency,Converted Amount,Converted Amount Refunded,Converted Currency,Status,Customer ID
        ch_{n},{d} 10:00:00,{t},0,usd,{t},0,usd,Paid,cus_{c}
        ch_{n},{d} 10:00:00,{more},0,eur,{t},0,usd,Paid,cus_{c}""",
    "PayPal in German": """
        Datum;Name;Typ;Status;Währung;Brutto;Gebühr;Netto;Absender E-Mail-Adresse;Empfänger E-Mail-Adresse;Transaktionscode;Auswirkung auf Guthaben
        {dmy};{who};Website-Zahlung;Abgeschlossen;EUR;{eu};-1,00;1,00;u{c}@example.com;shop@example.com;A{n};Haben
        !{dmy};Lieferant;PayPal Express-Zahlung;Abgeschlossen;USD;-{eu};0,00;1,00;shop@example.com;l@example.com;B{n};Soll
        !{dmy};;Bankgutschrift auf PayPal-Konto;Abgeschlossen;EUR;{eu};0,00;1,00;;shop@example.com;C{n};Haben""",
    "Xero without lines": """
        *ContactName,EmailAddress,*InvoiceNumber,*InvoiceDate,*DueDate,Total,InvoiceAmountPaid,InvoiceAmountDue,Currency,Type,Status
        {who},u{n}@example.com,INV-{n},{d},{d},{t},0,{t},GBP,ACCREC,AUTHORISED
        !{who},u{n}@example.com,INV-9{n},{d},{d},{t},0,{t},GBP,ACCREC,VOIDED""",
    "QuickBooks' list of sales": """
        Date,Type,No.,Customer,Memo,Amount,Status
        {mdy},Invoice,{n},{who},,{t},overdue
        {mdy},Sales Receipt,{n},{who},,{t},paid
        !{mdy},Payment,,{who},,-{t},closed
        !{mdy},Estimate,9{n},{who},,{t},pending
        !{mdy},Credit,8{n},{who},,-{t},open""",
    "PayPal's monthly statement": """
        Date,Description,Currency,Gross,Fee,Net,Transaction ID,From Email Address,Name
        {mdy},Express Checkout Payment,USD,{t},-2,{less},T{n},u{c}@example.com,{who}
        !{mdy},PreApproved Payment Bill User Payment,USD,-9,0,-9,T9{n},u{c}@example.com,{who}
        !{mdy},Reversal of General Account Hold,USD,7,0,7,T8{n},u{c}@example.com,{who}""",
    "PayPal in French": """
        Date;Nom;Type;État;Devise;Avant commission;De l'adresse email;À l'adresse email;Numéro de transaction;Numéro de client
        {dmy};{who};Paiement d'abonnement;Terminé;EUR;{eu};u{c}@example.com;shop@example.com;T{n};
        !{dmy};{who};Paiement;En attente;EUR;{eu};u{c}@example.com;shop@example.com;T8{n};
        !{dmy};;Virement standard;Terminé;EUR;-50,00;shop@example.com;;T9{n};""",
    "WooCommerce's total less its refund": """
        Order Number,Order Status,Order Date,Email (Billing),Order Refund Amount,Order Total Amount (- Refund)
        {n},Completed,{d},u{c}@example.com,3,{t}""",
    "a total that is net of fees, beside a sparse address": """
        Purchase ID,Purchase Email,Buyer Email,Purchase Date,Sale Price ($),Fees ($),Net Total ($)
        G{n},u{c}@example.com,u{c}@example.com,{d},{t},2,{less}
        G{n},u{c}@example.com,,{d},{t},2,{less}
        G{n},u{c}@example.com,,{d},{t},2,{less}""",
    "a total of goods before its discount, in Vietnamese": """
        Mã hóa đơn,Thời gian,Khách hàng,Tổng tiền hàng,Giảm giá,Khách đã trả
        HD{n},{d},{who},{more},3,{t}
        HD{n},{d},{who},{t},0,{t}""",
    "refunds among dashes that are formulas": """
        Date of sale,Buyer,Total,Refunded to buyer amount
        {d},u{c},{more},$3.00
        {d},u{c},{t},="-"
        {d},u{c},{t},="-"
        """,
    "Sage's types": """
        Type,Account Reference,Nominal A/C Ref,Date,Reference,Net Amount
        SI,A{c},4000,{d},{n},{more}
        +SC,A{c},4000,{d},9{n},3
        !SR,A{c},1200,{d},8{n},{t}""",
    "invoices of which some have no date of payment": """
        Client Name,Invoice #,Date Sent,Invoice Status,Date Paid,Line Total
        {who},{n},{d},paid,{d},{t}
        {who},{n},{d},sent,,{t}""",
    "an amount that is a weight": """
        Ticket ID,Customer ID,Date,Qty,Price/Unit,Amount,Net Sales
        {n},{c},{d},{q},{p},3.5,{t}""",
    "a price beside a smaller sum": """
        Booking number,Guest name,Booking date,Price,Agency amount
        {n},{who},{d},{t},2.50""",
    "pledges": """
        Email,Pledge Amount,Date,Pledged Status
        u{c}@example.com,{t},{d},collected
        !u{c}@example.com,{t},{d},dropped""",
    "eBay's transactions": """
        Transaction creation date,Type,Order number,Buyer username,Net amount,Gross transaction amount
        {d},Order,12-{n},u{c},{less},{t}
        !{d},Shipping label,12-{n},u{c},-4.10,-4.10""",
    "Mercado Libre": """
        # de venta,Fecha de venta,Estado,Ingresos por productos (ARS),Cargo por venta,Total (ARS),Comprador
        {n},{d},Entregado,{t},-2,{less},{who}
        !9{n},{d},Cancelada por el comprador,{t},-2,0,{who}""",
    "invoices beside what was paid so far": """
        InvoiceNo,Customer,Date,Invoice Amount,Total Paid
        {n},{who},{d},{t},{half}""",
    "a total with and without tax": """
        Order ID,Customer ID,Order Date,Order Total (ex tax),Order Total (inc tax)
        {n},{c},{d},{less},{t}""",
    "a ledger's own account beside the names": """
        Date,Type,Document Number,Name,Account,Amount
        {d},Invoice,{n},{who},Accounts Receivable,{t}
        !{d},Sales Order,9{n},{who},Accounts Receivable,{t}""",
    "returns in Russian": """
        Дата;Контрагент;Вид операции;Сумма
        {dmy};{who};Реализация;{more}
        +{dmy};{who};Возврат от покупателя;3.00""",
    "returns that the refund column leaves out": """
        order_id,customer_id,order_date,amount,status,refund_amount
        {n},{c},{d},{t},delivered,0
        +{n},{c},{d},20,returned,0""",
    "a net price beside the unit price": """
        OrderKey,OrderDate,CustomerKey,Quantity,UnitPrice,NetPrice
        {n},{d},{c},{q},{double},{p}""",
    "a net price that is the line's": """
        OrderKey,OrderDate,CustomerKey,Quantity,UnitPrice,NetPrice
        {n},{d},{c},{q},{p},{t}""",
    "a total on each line, and an order's id under an odd name": """
        created_at,sku,grand_total,increment_id,Customer ID
        {d},Cup,{t},{n},{c}
        +{d},Pot,{t},{n},{c}""",
    "a total before a percentage comes off": """
        order_id,customer_id,order_date,total_amount,discount_percent,net_amount
        {n},{c},{d},{twice},50,{t}""",
    "an amount before its discount and its tax": """
        order_id,customer_id,order_date,amount,discount,tax,payable
        {n},{c},{d},{more},5,2,{t}""",
    "Tally's day book": """
        Date,Particulars,Vch Type,Vch No.,Debit,Credit
        {d},{who},Sales,{n},{more},
        +{d},{who},Credit Note,9{n},,3
        !{d},{who},Receipt,8{n},,{t}""",
    "tickets with a payer": """
        Référence commande;Date de la commande;Statut de la commande;Email payeur;Tarif;Montant tarif
        {n};{dmy};Validé;u{c}@example.com;Formule {q};{eu}""",
    "a payment's state in Spanish": """
        Número de orden;Email;Fecha;Estado del pago;Total
        {n};u{c}@example.com;{dmy};Recibido;{eu}
        !9{n};u{c}@example.com;{dmy};Pendiente;{eu}""",
    "lines that wait to be sent": """
        Order ID,Email,Financial Status,Created at,Total,Lineitem fulfillment status
        {n},u{c}@example.com,PAID,{d},{t},fulfilled
        {n},u{c}@example.com,PAID,{d},{t},pending""",
    "a Dutch bank's receipts": """
        Datum;Naam / Omschrijving;Rekening;Bedrag (EUR)
        {dmy};{who};NL01BANK01;{eu}""",
    "a refund's date beside its sum": """
        order_id,customer_id,order_date,amount,refund_amount,refund_date
        {n},{c},{d},{t},,
        {n},{c},{d},{more},3,{d}""",
    "a discount named as each item's": """
        order_id,customer_id,order_date,quantity,unit_price,discount_per_unit
        {n},{c},{d},{q},{double},{p}""",
    "a discount that grows with the line": """
        order_id,customer_id,order_date,quantity,unit_price,discount_amount
        {n},{c},{d},{q},{double},{t}""",
    "even codes under a meaningless name": """
        order_id,customer_id,order_date,amount,code
        {n},{c},{d},{t},EU
        {n},{c},{d},{t},US""",
}

ASKED = {
    "deposits and withdrawals": """
        transaction_id,account_id,amount,type,date
        {n},{c},{t},payment,{d}
        !9{n},{c},{more},deposit,{d}
        !8{n},{c},{more},transfer,{d}""",
    "a statement with signs": """
        Date,Account Number,Description,Amount,Balance
        {d},{c},CARD,-{t},100
        !{d},{c},SALARY,900,100""",
    "a statement with two columns": """
        Account No,Date,Details,Withdrawal Amt,Deposit Amt,Balance Amt
        {c},{d},CARD,{t},,100
        !{c},{d},SALARY,,900,100""",
    "income and expenses": """
        user_id,date,category,amount,flow
        {c},{d},Food,{t},Expense
        !{c},{d},Salary,900,Income""",
    "statuses as numbers": """
        order_id,customer_id,order_date,amount,order_status
        {n},{c},{d},{t},4
        !9{n},{c},{d},{t},3""",
    "a price that is the line's total": """
        invoice_no,customer_id,category,quantity,price,invoice_date
        I{n},C{c},Shoes,{q},{t},{d}""",
    "a discount that may be either": """
        order_id,customer_id,order_date,quantity,unit_price,discount
        {n},{c},{d},1,{more},3""",
    "a discount beside a total that ignores it": """
        order_id,customer_id,order_date,quantity,unit_price,total,discount_pct
        {n},{c},{d},{q},{double},{twice},50""",
    "a coupon": """
        order_id,customer_id,order_date,price,coupon_value
        {n},{c},{d},{more},3""",
    "pending beside completed": """
        order_id,customer_id,order_date,amount,status
        {n},{c},{d},{t},Completed
        !9{n},{c},{d},{t},Pending""",
    "outcomes under an odd name": """
        order_id,customer_id,order_date,amount,Fraud Check
        {n},{c},{d},{t},Approved
        !9{n},{c},{d},{t},Declined
        !8{n},{c},{d},{t},Blocked""",
    "a discount that follows the price of one item": """
        order_id,customer_id,order_date,quantity,unit_price,discount_amount
        {n},{c},{d},{q},{double},{p}""",
    "kinds of document as numbers": """
        Tipo Doc;Rut cliente;Folio;Fecha Docto;Monto total
        33;76123{c}-7;{n};{dmy};{eu}
        !61;76123{c}-7;9{n};{dmy};{eu}""",
    "unknown words beside a sale's, in some status": """
        order_id,customer_id,order_date,amount,Gateway Status
        {n},{c},{d},{t},settled
        !9{n},{c},{d},{t},bounced
        !8{n},{c},{d},{t},stuck""",
    "a total that may be after several fees": """
        order_id,buyer,date,item_price,qty,platform_fee,shipping_cost,total
        {n},{who},{d},{p},{q},0.50,1.50,{less}""",
    "kinds of bill as codes": """
        Billing Document,Billing Type,Billing Date,Sold-To Party,Net Value
        {n},F2,{d},{c},{t}
        !9{n},F5,{d},{c},{t}""",
    "credit notes that are then paid out": """
        Posting Date,Document Type,Document No.,Customer No.,Amount
        {d},Invoice,{n},{c},{more}
        +{d},Credit Memo,8{n},{c},-3
        +{d},Refund,9{n},{c},3""",
    "a selling price that is the line's total": """
        date,customer_id,item_id,quantity,selling_price
        {d},{c},7,{q},{t}""",
    "a flag for valid orders": """
        order_id,customer_id,order_date,amount,is_valid
        {n},{c},{d},{t},1
        !9{n},{c},{d},{t},0""",
    "a cancellation of something else": """
        order_id,customer_id,order_date,amount,Club
        {n},{c},{d},{t},Active
        {n},{c},{d},{t},Cancelled""",
    "a rare code under a meaningless name": """
        order_id,customer_id,order_date,amount,col5
        {n},{c},{d},{t},SI
        !9{n},{c},{d},{t},SC""",
    "credit notes among many branches' numbers": """
        invoice_no,customer_id,date,amount
        {branch}-{n},{c},{d},{more}
        +{branch}-CN-{n},{c},{d},3""",
}


def write(path, layout):
    """Write a row for each sale. `!` rows go with every fourth, and `+` rows with all."""
    header, *rows = (line.strip() for line in layout.strip().splitlines())
    sold = [row for row in rows if row[0] not in "!+"]
    lines = [header]
    for at, sale in enumerate(sales()):
        others = [row[1:] for row in rows if row[0] == "+" or (row[0] == "!" and at % 4 == 0)]
        lines += [row.format(**sale) for row in (sold[at % len(sold)], *others)]
    path.write_text("\n".join(lines), encoding="utf-8")
    return path


@pytest.mark.parametrize("name", UNASKED)
def test_it_is_a_log_with_the_right_totals(tmp_path, name):
    path = write(tmp_path / "log.csv", UNASKED[name])
    with open_table(path) as table:
        assert find_roles(table, Options())
    rfm = covey.rfm(path)
    assert (rfm.height, rfm["frequency"].sum()) == (CUSTOMERS, ORDERS)
    assert rfm["monetary"].sum() == pytest.approx(TOTAL)


@pytest.mark.parametrize("name", ASKED)
def test_some_answers_give_the_right_totals(tmp_path, name):
    path = write(tmp_path / "log.csv", ASKED[name])
    with pytest.raises(QuestionError) as asked:
        covey.rfm(path)
    found = []
    for answers in product(*(question.answers for question in asked.value.questions)):
        with suppress(ColumnError):  # Some leave no purchase at all.
            rfm = covey.rfm(path, **combined(answer.options for answer in answers))
            found.append((rfm["frequency"].sum(), round(rfm["monetary"].sum(), 2)))
    assert (ORDERS, round(TOTAL, 2)) in found
